package config

import "github.com/manent-deployer/tfdeploy"

// ReadKey reads a plan key from a file. Its error does not quote the path, which
// may be the key itself, given by mistake.
func ReadKey(path string) (tfdeploy.Key, error) {
	text, err := readText(path, maxKeyBytes)
	if err != nil {
		var wrong mistakes
		wrong.Add("the key's file cannot be read: %v", err)
		return tfdeploy.Key{}, wrong.err()
	}
	return tfdeploy.ParseKey(string(text))
}

package backend

import "github.com/manent-deployer/tfdeploy/internal/redact"

// Identity gives way to [Config.ID] and [Sketch].
func (c Config) Identity(env map[string]string, workspace string) string {
	if c.Type == "" {
		key, _ := Sketch(c.Settings, env, workspace)
		return key
	}
	return c.FormerID(env, workspace)
}

// IsCredential gives way to [redact.IsSecretName].
func IsCredential(key string) bool { return redact.IsSecretName(key) }

// CredentialsIn gives way to [redact.CredentialsIn].
func CredentialsIn(address string) []string { return redact.CredentialsIn(address) }

package module

import (
	"os"
	"path/filepath"
	"regexp"
)

// Each has a credential as its group. One that starts with "$" comes from a variable.
var sourceCredentials = []*regexp.Regexp{
	regexp.MustCompile(`://[^/@:\s]*:([^/@\s$][^/@\s]*)@`),
	regexp.MustCompile(`https?://([\w-]{20,})(?::[^/@\s]*)?@`), // a token in the user's place
	regexp.MustCompile(`(?i)[?&](?:sshkey|[\w-]*(?:token|secret|password|signature|api_?key)|sig)=([^&"\s$][^&"\s]*)`),
}

// Credentials returns the passwords, tokens and keys in the source.
func (s Site) Credentials() []string { return credentialsIn(s.Source) }

func credentialsIn(source string) (found []string) {
	for _, credential := range sourceCredentials {
		for _, match := range credential.FindAllStringSubmatch(source, -1) {
			found = append(found, match[1])
		}
	}
	return found
}

// LineWithCredential returns the line of the file name under root on which a
// module's source spells out a credential, or 0.
func LineWithCredential(root, name string) int {
	src, err := os.ReadFile(filepath.Join(root, name))
	if err != nil || len(credentialsIn(string(src))) == 0 {
		return 0
	}
	body, err := parse(src, name)
	if err != nil { // No engine would take it for a module either.
		return 0
	}
	for _, block := range blocks(body, "module", "name") {
		if source := attribute(block.Body, "source"); source != nil && len(credentialsIn(string(source.Range().SliceBytes(src)))) > 0 {
			return source.Range().Start.Line
		}
	}
	return 0
}

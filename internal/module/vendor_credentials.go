package module

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// Credentials returns the passwords, tokens and keys in the source.
func (s Site) Credentials() []string { return credentialsIn(s.Source) }

// credentialsIn passes over what comes from a variable.
func credentialsIn(source string) []string {
	return slices.DeleteFunc(redact.CredentialsIn(source), func(found string) bool { return strings.HasPrefix(found, "${") })
}

// LineWithCredential returns the line of the file name under root on which a
// module's source spells out a credential, or 0.
func LineWithCredential(root, name string) int {
	src, err := os.ReadFile(filepath.Join(root, name))
	if err != nil || !bytes.Contains(src, []byte("://")) {
		return 0
	}
	body, err := parse(src, name)
	if err != nil { // No engine would take it for a module either.
		return 0
	}
	for _, block := range blocks(body, "module", "name") {
		source := attribute(block.Body, "source")
		if source == nil {
			continue
		}
		template := strings.Trim(string(source.Range().SliceBytes(src)), `"`)
		if len(credentialsIn(cmp.Or(text(source), template))) > 0 {
			return source.Range().Start.Line
		}
	}
	return 0
}

package module

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestStateFiles(t *testing.T) {
	t.Parallel()
	const full = `{"version": 4, "resources": [{"type": "a"}]}`
	found, err := StateFiles(testkit.Dir(t, files{
		"a/prod.tfstate":               "\ufeff" + full,
		"a/utf16.tfstate":              "\xff\xfe" + strings.Join(strings.Split(full, ""), "\x00") + "\x00",
		"encrypted.tfstate":            `{"encrypted_data": "abc"}`,
		"old.tfstate":                  `{"modules": [{"resources": {"a.b": {}}}]}`,
		"terraform.tfstate.17.backup":  full,
		"terraform.tfstate.backup":     full,
		"terraform.tfstate.d/dev/copy": full,
		".terraform/terraform.tfstate": `{"backend": {}, "modules": [{"resources": {}}]}`,
		"empty.tfstate":                "",
		"destroyed.tfstate":            `{"resources": []}`,
		"template.json":                full,
	}))
	must(t, err)
	equal(t, found, []string{
		"a/prod.tfstate", "a/utf16.tfstate", "encrypted.tfstate", "old.tfstate",
		"terraform.tfstate.17.backup", "terraform.tfstate.backup", "terraform.tfstate.d/dev/copy",
	})
}

package module

import (
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestStateFiles(t *testing.T) {
	t.Parallel()
	const full = `{"version": 4, "resources": [{"type": "a"}]}`
	found, err := StateFiles(testkit.Dir(t, files{
		"a/prod.tfstate":               "\ufeff" + full,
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
		"a/prod.tfstate", "encrypted.tfstate", "old.tfstate",
		"terraform.tfstate.17.backup", "terraform.tfstate.backup", "terraform.tfstate.d/dev/copy",
	})
}

func TestIsStateOrPlanKnowsWhatEnginesWrite(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		dir := testkit.Dir(t, files{"main.tf": `resource "terraform_data" "a" {}`})
		run(t, e, dir, "plan -out=out")
		made := files{"out": read(t, dir, "out"), "out.json": run(t, e, dir, "show -json out")}
		run(t, e, dir, "apply out")
		made["backup.json"], made["shown"] = read(t, dir, "terraform.tfstate"), run(t, e, dir, "show -json")
		others := files{"policy.json": `{"serial": 1, "a": {"lineage": 2}}`, "empty.zip": "PK\x05\x06" + string(make([]byte, 18)), "a.tf": ""}
		for want, tree := range map[bool]files{true: made, false: others} {
			root := testkit.Dir(t, tree)
			for name := range tree {
				if got, err := isStateOrPlan(root, name); got != want || err != nil {
					t.Errorf("%s: got %v, %v", name, got, err)
				}
			}
		}
	})
}

package tfdeploy_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestTheStoredSealedPlanOfFormat2IsRead(t *testing.T) {
	text, err := os.ReadFile("testdata/sealed-v1/test-only.key")
	must(t, err)
	key, err := tfdeploy.ParseKey(string(text))
	must(t, err)
	file, err := os.ReadFile("testdata/sealed-v2/plan.sealed")
	must(t, err)
	got, err := tfdeploy.ReadSealed(bytes.NewReader(file), key)
	must(t, err)
	equal(t, got.Result.Targets, []tfdeploy.TargetResult{{
		Host: "a", Status: tfdeploy.StatusPlanned, Workspace: "default", HasChanges: true, NewState: true, Add: 2,
		Resources: []tfdeploy.ResourceChange{
			{Address: "terraform_data.s[0]", Action: tfdeploy.ActionCreate}, {Address: "terraform_data.s[1]", Action: tfdeploy.ActionCreate},
		},
		ChangedOutputs: []tfdeploy.OutputChange{{Name: "len", Action: tfdeploy.ActionCreate}, {Name: "n", Action: tfdeploy.ActionCreate}},
	}})
}

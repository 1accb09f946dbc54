package rollout_test

import (
	"context"
	"os"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestTheRunningOperationDecidesTheStages(t *testing.T) {
	t.Parallel()
	cfg := config(t, `{"approvalsBetween": ["canary", "rest"], "health": {"interval": "1m"}, "waves": [
		{"name": "canary", "select": "region=eu", "by": "az", "bake": "1m"},
		{"name": "rest", "select": "region!=eu", "by": "region"}]}`)
	for name, c := range map[string]struct {
		operation tfdeploy.Operation
		log       string
	}{
		"one wave":    {tfdeploy.Operation{Select: "region=eu"}, "0s eu-a, 1m0s G, 1m0s eu-b, 2m0s G"},
		"a late wave": {tfdeploy.Operation{Hosts: []string{"us-a"}}, "0s us-a, 0s G"},
		"both waves":  {tfdeploy.Operation{Select: "az=a"}, "0s eu-a, 1m0s G, 1m0s yes, 1m0s us-a, 1m0s G"},
		"retiring":    {tfdeploy.Operation{Retire: true}, "0s eu-a, 0s eu-b, 0s yes, 0s us-a, 0s yes"},
	} {
		t.Run(name, func(t *testing.T) {
			var r trial
			req := fleet("eu-a", "eu-b", "us-a")
			req.Artifact.FS, req.Operation.Hosts = os.DirFS("."), []string{"eu-b"}
			schedule, err := rollout.Schedule(req, cfg, rollout.WithClock(&r), r.gate(""),
				rollout.WithApprover(rollout.ApproverFunc(func(context.Context, rollout.Checkpoint) error { r.note("yes"); return nil })))
			if err != nil {
				t.Fatal(err)
			}
			req.Operation = c.operation
			if err := schedule(t.Context(), req, r.deploy); err != nil {
				t.Fatal(err)
			}
			r.want(t, c.log)
		})
	}
}

func TestWavesMustFitTargetsThatAreNotChosen(t *testing.T) {
	t.Parallel()
	req := fleet("eu-a", "us-a", "ap-a")
	req.Operation.Hosts = []string{"eu-a"}
	_, err := rollout.Stages(req, canary(t, "0s", ""))
	wantError(t, err, tfdeploy.CodeInvalidRequest, "no wave selects", "ap-a")
}

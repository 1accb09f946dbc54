package durable

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
)

func TestTurnsAddUpToTheRelease(t *testing.T) {
	t.Parallel()
	req := tfdeploy.Request{
		Tenant: "acme", Application: "shop", Environment: "prod", Artifact: tfdeploy.Artifact{Name: "net", Version: "1"},
		Targets: []tfdeploy.Target{{Host: "a"}, {Host: "b"}},
		Exports: map[string]tfdeploy.Export{"vms": {From: "deploy.vms", Format: tfdeploy.ExportTargets}},
	}
	a := tfdeploy.TargetResult{Host: "a", Status: tfdeploy.StatusApplied, Outputs: map[string]string{"vms": `["vm1"]`}}
	b := tfdeploy.TargetResult{Host: "b", Status: tfdeploy.StatusUnchanged, Outputs: map[string]string{"vms": `["vm2"]`}}
	after := func(targets ...tfdeploy.TargetResult) *tfdeploy.Result {
		var turns []*tfdeploy.Result
		for _, target := range targets {
			turns = append(turns, &tfdeploy.Result{
				Targets: []tfdeploy.TargetResult{target}, Warnings: []tfdeploy.Warning{{Target: target.Host, Message: "old"}},
			})
		}
		return sumUp(req, turns)
	}
	want := &tfdeploy.Result{
		Release:  tfdeploy.ReleaseName{Tenant: "acme", Application: "shop", Environment: "prod", Artifact: "net", Version: "1"},
		Targets:  []tfdeploy.TargetResult{a, b},
		Outputs:  map[string]string{"a.vms": `["vm1"]`, "b.vms": `["vm2"]`},
		Exports:  map[string]tfdeploy.Exported{"vms": {Format: tfdeploy.ExportTargets, Targets: []tfdeploy.ExportedTarget{{Host: "vm1"}, {Host: "vm2"}}}},
		Warnings: []tfdeploy.Warning{{Message: "old"}},
	}
	if diff := cmp.Diff(want, after(b, a)); diff != "" {
		t.Error(diff)
	}
	if half := after(b); half.Targets[0].Status != tfdeploy.StatusSkipped || half.Exports != nil || half.Errors != nil {
		t.Errorf("halfway: %+v", half)
	}
	b.Outputs, b.Withheld = nil, []string{"vms"}
	if errs := after(a, b).Errors; len(errs) != 1 || errs[0].Code != tfdeploy.CodeInvalidExport || !strings.Contains(errs[0].Message, `"b" is withheld`) {
		t.Errorf("with a list withheld: %v", errs)
	}
}

package bundle

import (
	"strings"
	"sync"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/store"
)

func TestNearMisses(t *testing.T) {
	variables := map[string]module.Variable{"required": {}}
	for _, name := range []string{"instance_type", "replicas", "min_size", "min_instance_count", "az", "region", "password"} {
		variables[name] = module.Variable{HasDefault: true}
	}
	code := Code{Module: &module.Module{Variables: variables}, tfvarsRead: new(sync.Map), Artifact: Artifact{entry: &store.Entry{Dir: t.TempDir()}}}
	for typed, want := range map[string]string{
		"instanceType": "instance_type", "instance-type": "instance_type", "instnce_typ": "instance_type",
		"replica": "replicas", "repilcas": "replicas", "AZ": "az",
		// Siblings, short names, and what the engine would miss by itself.
		"max_size": "", "max_instance_count": "", "ad": "", "requird": "", "zone": "",
		// These two are set, and so do not fall to their defaults.
		"regoin": "", "pasword": "",
	} {
		target := spec.Target{Vars: map[string]string{typed: "1", "region": "north"}, SecretVars: map[string]string{"password": "db"}}
		if err := code.CheckVariables(target); (err != nil) != (want != "") || err != nil && !strings.Contains(err.Message, want) {
			t.Errorf("%s: want it taken for %q, got %v", typed, want, err)
		}
	}
}

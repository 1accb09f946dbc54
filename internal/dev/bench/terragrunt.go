package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// terragrunt has a unit for each target. It keeps its working directories from
// round to round, and so runs init only in the first.
type terragrunt struct {
	fleet
	units string
}

func newTerragrunt(f fleet) runner {
	units := testkit.Files{}
	for _, host := range f.hosts {
		units[host+"/terragrunt.hcl"], units[host+"/"+module.LockFile] = f.unit(host), f.files[module.LockFile]
	}
	return terragrunt{f, testkit.Dir(f.t, units)}
}

func (f fleet) unit(host string) string {
	settings := map[string]cty.Value{}
	for key, value := range f.backend(host) {
		settings[key] = cty.StringVal(value)
	}
	file := hclwrite.NewEmptyFile()
	file.Body().AppendNewBlock("terraform", nil).Body().SetAttributeValue("source", cty.StringVal(f.source))
	state := file.Body().AppendNewBlock("remote_state", nil).Body()
	state.SetAttributeValue("backend", cty.StringVal("http"))
	state.SetAttributeValue("config", cty.ObjectVal(settings))
	file.Body().SetAttributeValue("inputs", cty.ObjectVal(map[string]cty.Value{"host": cty.StringVal(host)}))
	return string(file.Bytes())
}

func (g terragrunt) runAll(m *meter, args ...string) []byte {
	return m.output(command{dir: g.units, env: g.env, args: slices.Concat([]string{
		testkit.Tool(g.t, "terragrunt"), "run", "--all", "--non-interactive", "--summary-disable", "--log-level=error",
		"--tf-path=" + g.engine.Path, fmt.Sprint("--parallelism=", concurrency),
	}, args)})
}

func (g terragrunt) deploy(m *meter) claim {
	plans := g.t.TempDir()
	got := g.plan(m, plans)
	g.runAll(m, "--out-dir="+plans, "--", "apply")
	got.ids = []string{}
	for all := json.NewDecoder(bytes.NewReader(g.runAll(m, "--", "output", "-json"))); all.More(); {
		var read outputs
		must(g.t, all.Decode(&read))
		got.ids = append(got.ids, read.ID.Value)
	}
	return got
}

func (g terragrunt) drift(m *meter) claim { return g.plan(m, g.t.TempDir(), "-lock=false") }

func (g terragrunt) plan(m *meter, dir string, args ...string) (got claim) {
	g.runAll(m, append([]string{"--out-dir=" + dir, "--json-out-dir=" + dir, "--", "plan"}, args...)...)
	for _, host := range g.hosts {
		text, err := os.ReadFile(filepath.Join(dir, host, "tfplan.json"))
		must(g.t, err)
		plan, err := changes.FromShow(bytes.NewReader(text))
		must(g.t, err)
		if len(plan.List()) > 0 {
			got.changed = append(got.changed, host)
		}
	}
	return got
}

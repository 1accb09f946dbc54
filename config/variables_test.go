package config

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestListsAndMapsBecomeValues(t *testing.T) {
	t.Parallel()
	r, err := Load(filesWith(t, testkit.Files{
		"deploy.yml": shopDescriptor + `deploy: {params: {var.theirs: [x], var.text: ["a"], var.pools: {none: {}, web: [1.10, NO, "{host}", 007]}}}`,
		"env.yml": `
targets: [{host: a, vars: {own: &own {b: "1", a: []}, merged: {<<: *own, b: 2}, plain: "[1]"}}]
params:
  var.pools: {web: [1.10, NO, "{host}", 007], none: {}}
  var.text: '["a"]'
  var_files: ["a,b.tfvars", "{environment}.tfvars"]
  protect:
    - vm.a["x,y"]
    - module.db
  allow_destroy: [vm.*]
`}))
	must(t, err)
	want := tfdeploy.Params{
		Vars:     map[string]string{"text": `["a"]`},
		Values:   map[string]json.RawMessage{"theirs": []byte(`["x"]`), "pools": []byte(`{"none":{},"web":["1.10","NO","{host}","007"]}`)},
		VarFiles: []string{"a,b.tfvars", "{environment}.tfvars"},
		Protect:  []string{`vm.a["x,y"]`, "module.db"}, AllowDestroy: []string{"vm.*"},
	}
	target := tfdeploy.Target{
		Host: "a", Vars: map[string]string{"plain": "[1]"},
		Values: map[string]json.RawMessage{"own": []byte(`{"a":[],"b":"1"}`), "merged": []byte(`{"a":[],"b":"2"}`)},
	}
	if diff := cmp.Diff(want, r.Request.Params) + cmp.Diff(target, r.Request.Targets[0]); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesInListsAndMaps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ descriptor, params, config, want string }{
		{params: "var.a: {host}", want: `params.var.a is a map whose key has no value; put text with braces in quotes, as in "{host}"`},
		{params: "var.a: [x, {host}]", want: "params.var.a[1] is a map whose key has no value"},
		{params: "var.a: {dsn: user,secret}", want: "has no value; between braces"},
		{params: "var.a: {b: [~]}", want: "params.var.a.b[0] has no value"},
		{params: "var.a: {b: 1, b: 2}", want: `the key "b" is repeated`},
		{params: "var.a: [!vault {b: c}]", want: "has a tag"},
		{params: `var.a: ["{hots}"]`, want: "{hots} is no placeholder"},
		{params: "secret_var.a: [b]", want: "must be a single value"},
		{params: "var_files: [[a]]", want: "params.var_files[0] must be a single value"},
		{params: "backend: {bucket: b}", want: "parameters do not nest; give each a key of its own, as in backend.NAME"},
		{params: "var_files: [envs/{environment}.tfvars]", want: "braces or brackets inside [ ]"},
		{descriptor: "allow_destroy: [vm.*]", want: `may not set "allow_destroy"`},
		{params: "retire: true", want: `unknown parameter "retire"`},
		{params: "var.a: [1]", descriptor: "var.a: [2]", want: `because the environment sets "var.a"`},
		{params: "var.a: b", descriptor: "var.a: [b]", want: `because the environment sets "var.a"`},
		{descriptor: "var_files: [a]", want: `may not set "var_files"`},
		{descriptor: "var.a: [2]", config: "descriptor_policy: {params: [var.b]}", want: `may not set "var.a"`},
	} {
		_, err := Load(filesWith(t, testkit.Files{
			"deploy.yml": shopDescriptor + "deploy: {params: {" + c.descriptor + "}}",
			"env.yml":    "targets: [{host: a}]\nparams: {" + c.params + "}", "config.yml": c.config,
		}))
		wantMistake(t, c.params+c.descriptor, err, c.want)
	}
}

func TestNoFileSetsAnOperation(t *testing.T) {
	t.Parallel()
	for name, valid := range map[string]string{"deploy.yml": shopDescriptor, "env.yml": "targets: [{host: a}]\n", "config.yml": ""} {
		_, err := Load(filesWith(t, testkit.Files{name: valid + "operation: {retire: true}"}))
		wantMistake(t, name, err, `unknown key "operation"`)
	}
}

func TestSnapshotSettings(t *testing.T) {
	t.Parallel()
	key, err := tfdeploy.GenerateKey()
	must(t, err)
	for settings, want := range map[string]string{
		"{dir: s, key_file: key, keep: 3}": "",
		"{dir: s}":                         "needs both dir and key_file",
		"{dir: s, key_file: key, keep: 0}": "must be 1 or more",
		"{dir: s, key_file: missing}":      "snapshots.key_file: the key's file cannot be read",
		"{dir: s, key_file: env.yml}":      "snapshots.key_file: ",
	} {
		_, err := Load(filesWith(t, testkit.Files{"key": key.Reveal(), "config.yml": "snapshots: " + settings}))
		wantMistake(t, settings, err, want)
	}
}

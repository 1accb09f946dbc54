package module

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func backend(name string) string { return "terraform {\n backend \"" + name + "\" {}\n}\n" }

func TestLoadBackend(t *testing.T) {
	t.Parallel()
	const cloud = "terraform {\n cloud {}\n}"
	for name, test := range map[string]struct {
		files           files
		tofu, terraform string
	}{
		"none":               {files{"main.tf": "future \"a\" {}\nvariable {}\nx = 1"}, "", ""},
		"json":               {files{"a.tf.json": `{"terraform": [{"backend": {"pg": {}}}]}`}, "pg", "pg"},
		"tofu hides tf":      {files{"a.tf": backend("s3"), "a.tofu": ""}, "", "s3"},
		"only its own twin":  {files{"a.tf": backend("s3"), "a.tofu.json": "{}"}, "s3", "s3"},
		"the last override":  {files{"z.tf": backend("s3"), "a_override.tf": backend("pg"), "override.tf": backend("local")}, "local", "local"},
		"a tofu override":    {files{"z.tf": backend("s3"), "a_override.tofu": backend("pg")}, "pg", "s3"},
		"cloud over backend": {files{"a.tf": backend("s3"), "override.tf": cloud}, "cloud", "cloud"},
		"backend over cloud": {files{"a.tf": cloud, "override.tf": backend("s3")}, "s3", "s3"},
		"ignored files":      {files{"a.tf": "\ufeff" + backend("s3"), "._a.tf": "{", "a.tf~": "{", "#a.tf#": "{", "d.tf/a.tf": "{"}, "s3", "s3"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testkit.Dir(t, test.files)
			equal(t, load(t, dir, true).Backend, test.tofu)
			equal(t, load(t, dir, false).Backend, test.terraform)
		})
	}
}

func TestLoadBackendKeys(t *testing.T) {
	t.Parallel()
	tree := files{"a.tf": "terraform {\n backend \"s3\" {\n key = 1\n bucket = 2\n assume_role {}\n}\n}"}
	equal(t, load(t, testkit.Dir(t, tree), true).BackendKeys, []string{"bucket", "key"})
	m := load(t, testkit.Dir(t, tree.With("override.tf.json", `{"terraform": {"backend": {"pg": {"//": "", "conn_str": "${var.a}"}}}}`)), true)
	equal(t, m.BackendKeys, []string{"conn_str"})
	equal(t, m.DynamicBackend, true)
}

func TestEncryption(t *testing.T) {
	t.Parallel()
	const rotating = "state {\n fallback {}\n}"
	for text, want := range map[string]Encryption{
		"":                             {},
		`key_provider "pbkdf2" "a" {}`: {},
		"state {}":                     {State: true},
		"plan {\n fallback {}\n}":      {Plan: true},
		rotating:                       {State: true, Fallback: true},
		` {"state": {"fallback": {}}, "plan": {}}`: {State: true, Plan: true, Fallback: true},
	} {
		equal(t, ParseEncryption(text), want)
	}
	m := load(t, testkit.Dir(t, files{
		"a.tf":          "terraform {\n encryption {\n" + rotating + "\n}\n}",
		"override.tofu": "terraform {\n encryption {\n state {}\n}\n}",
	}), true)
	equal(t, m.Encryption, Encryption{State: true, Fallback: true})
	equal(t, m.Encryption.Merge(ParseEncryption("plan {}")), Encryption{State: true, Plan: true, Fallback: true})
}

func TestLoadSaysThatTerraformReadsNoTofuFiles(t *testing.T) {
	t.Parallel()
	_, err := Load(testkit.Dir(t, files{"a.tofu": backend("s3")}), false)
	wantError(t, err, "only .tofu files")
}

func TestLoadVariables(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, files{
		"a.tf": `variable "plain" {}
			variable "any" { type = any }
			variable "retyped" { type = list(string) }
			variable "token" {
			  type      = map(string)
			  ephemeral = true
			}`,
		"b.tf.json":   `{"variable": {"n": {"type": "number", "ephemeral": true}, "l": {"type": "list(string)"}}}`,
		"override.tf": "variable \"retyped\" { type = bool }\nvariable \"token\" { default = null }",
	})
	equal(t, load(t, dir, true).Variables, map[string]Variable{
		"plain": {Literal: true}, "any": {}, "retyped": {Literal: true}, "token": {Ephemeral: true, HasDefault: true},
		"n": {Literal: true, Ephemeral: true}, "l": {},
	})
}

func TestLoadFindsEarlyVariables(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, files{
		"a.tf": `variable "constant" { const = true }
			terraform {
			  backend "pg" { conn_str = "${local.near}/a" }
			}
			locals {
			  near   = local.far
			  far    = [var.address, local.near, var.undeclared]
			  unused = var.late
			}
			module "m" {
			  source = var.replaced
			  input  = var.late
			}`,
		"b.tf.json":        `{"variable": {"address": {}, "late": {}, "replaced": {}, "ref": {}}}`,
		"override.tf.json": `{"module": {"m": {"source": "./${var.ref}"}}}`,
	})
	early := map[string]bool{}
	for name, variable := range load(t, dir, true).Variables {
		early[name] = variable.Early
	}
	equal(t, early, map[string]bool{"constant": true, "address": true, "ref": true, "late": false, "replaced": false})
}

func TestLoadCalls(t *testing.T) {
	t.Parallel()
	tree := files{
		"main.tf":     "module \"b\" { source = var.old }\nmodule \"a\" { source = \"./a\" }\nmodule \"c\" { source = \"./gone\" }",
		"override.tf": `module "b" { source = "x/y/z" }`,
		"a/main.tf":   "module \"up\" { source = \"../\" }\nmodule \"b\" { source = \"../b\" }",
		"b/main.tf":   "",
	}
	dir := testkit.Dir(t, tree)
	equal(t, load(t, dir, true).Calls, []Call{{"a", "./a"}, {"b", "x/y/z"}, {"c", "./gone"}})
}

func TestLoadSyntaxError(t *testing.T) {
	t.Parallel()
	for place, tree := range map[string]files{
		"a.tf:2: ":      {"a.tf": "\nx = \"hunter2\" y"},
		"a.tf.json:3: ": {"a.tf.json": "{\n\n\"a\": hunter2}"},
		"b.tf.json:1: ": {"b.tf.json": ""},
		"bom.tf.json:1: not valid JSON: the engines read only UTF-8 without a byte order mark": {"bom.tf.json": "\ufeff{}"},
		"utf16.tf:1: Invalid character encoding":                                               {"utf16.tf": "\xff\xfea\x00"},
		"quote.tf:2: Invalid multi-line string":                                                {"quote.tf": "\nx = \"a\ny = 1"},
		"terraform.tfvars:1: its lines end in CR":                                              {"terraform.tfvars": "# why\ra = 1\r"},
		"closer.tf:2: ":  {"closer.tf": "x = [\n1)\ny = 1"},
		"deep.tf:1: ":    {"deep.tf": "x = " + strings.Repeat("[", 20_000)},
		"deep.tf.json:1": {"deep.tf.json": strings.Repeat("[", 1<<20)},
	} {
		dir := testkit.Dir(t, tree)
		_, err := Load(dir, true)
		_, ok := errors.AsType[*SyntaxError](err)
		if !ok || !strings.HasPrefix(err.Error(), place) || strings.Contains(err.Error(), dir) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a syntax error at %s", err, place)
		}
	}
}

func TestFind(t *testing.T) {
	t.Parallel()
	envs := files{"envs/prod/a.tf": "", "modules/a.tofu": "", "README": ""}
	for _, test := range []struct {
		files                    files
		moduleDir, want, refusal string
	}{
		{files: files{"a.tf.json": "", "d/a.tf": ""}, want: "."},
		{files: files{"net/a.tofu": "", "README": "", "._a.tf": "", "__MACOSX/a": "", ".github/a": ""}, want: "net"},
		{files: envs, moduleDir: "./envs/prod/", want: "envs/prod"},
		{files: envs, moduleDir: "inside", want: "envs/prod"},
		{files: envs, refusal: `one of ["envs/prod" "modules"]`},
		{files: envs, moduleDir: "prod", refusal: `"prod" does not exist; set module_dir`},
		{files: envs, moduleDir: "README", refusal: "not a directory with"},
		{files: envs, moduleDir: "../x", refusal: "inside the artifact"},
		{files: envs, moduleDir: "outside", refusal: "leaves the artifact"},
		{files: files{"a.tgz": ""}, refusal: `found ["a.tgz" `},
	} {
		root := testkit.Dir(t, test.files)
		must(t, os.Symlink("envs/prod", filepath.Join(root, "inside")))
		must(t, os.Symlink(testkit.Dir(t, files{"a.tf": ""}), filepath.Join(root, "outside")))
		got, err := Find(root, test.moduleDir)
		equal(t, got, test.want)
		if test.refusal != "" {
			wantError(t, err, test.refusal, "module_dir")
		}
	}
}

func TestVersionFiles(t *testing.T) {
	t.Parallel()
	above := testkit.Dir(t, files{
		".opentofu-version":         "above the root",
		"root/.terraform-version":   "\xff\xfe1\x00.\x009\x00.\x000\x00", // as PowerShell saves it
		"root/a/.terraform-version": "\ufeff1.10.0\r\n",
	})
	root := filepath.Join(above, "root")
	for dir, want := range map[string]string{".": "1.9.0", root: "1.9.0", "a/b": "1.10.0", filepath.Join(root, "a"): "1.10.0"} {
		opentofu, terraform, err := ReadVersionFiles(root, dir)
		must(t, err)
		equal(t, []string{opentofu, terraform}, []string{"", want})
	}
}

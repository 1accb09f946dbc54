package pack

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// fetched lays out packages as "get" does, with a module at the top of each.
func fetched(t *testing.T, packages map[string]files) Fetched {
	var records []map[string]string
	tree := files{}
	for key, content := range packages {
		records = append(records, map[string]string{"Key": key, "Dir": "modules/" + key})
		for name, text := range content {
			tree["modules/"+key+"/"+name] = text
		}
	}
	manifest, err := json.Marshal(map[string][]map[string]string{"Modules": records})
	must(t, err)
	dir := testkit.Dir(t, tree.With("modules/modules.json", string(manifest)))
	return Fetched{WorkingDir: dir, ModulesDir: filepath.Join(dir, "modules")}
}

func vendor(t *testing.T, dir string, opts Options, from Fetched) (Artifact, error) {
	t.Helper()
	inspected, err := inspect(t, dir, opts)
	must(t, err)
	return inspected.Vendor(t.Context(), from)
}

var onePackage = map[string]files{"m": {"a.tf": ""}}

func TestOnlySourcesAndVersionsAreRewritten(t *testing.T) {
	t.Parallel()
	const local = `"./.tfdeploy-modules/m"`
	for _, tree := range []map[string][2]string{
		{"a.tf": {
			"\ufeff# é\r\nmodule \"m\" {\r\n  version = \"1.0\" # pinned\r\n  source  = (\"a/b/c\")\r\n  x = { source = 1 }\r\n}\r\n",
			"\ufeff# é\r\nmodule \"m\" {\r\n   # pinned\r\n  source  = " + local + "\r\n  x = { source = 1 }\r\n}\r\n",
		}},
		{"a.tofu": {"module \"m\" {\n source = <<-E\n a/b/c\n E\n}", "module \"m\" {\n source = " + local + "\n}"}},
		{"a.tf.json": {
			`{"module": [{"m": {"//": "x", "source": "a/b/c", "version": "1"}}]}`,
			`{"module": [{"m": {"//": "x", "source": ` + local + `, "//": "1"}}]}`,
		}},
		{
			"a.tf":          {`module "m" { source = "git::https://me:hunter22@example.com/a" }`, `module "m" { source = ` + local + ` }`},
			"a_override.tf": {`module "m" { source = "a/b/c" }`, `module "m" { source = ` + local + ` }`},
			"override.tf":   {`module "m" { version = "1" }`, `module "m" {  }`},
		},
	} {
		before := files{}
		for name, texts := range tree {
			before[name] = texts[0]
		}
		artifact, err := vendor(t, testkit.Dir(t, before), Options{}, fetched(t, onePackage))
		must(t, err)
		for name, texts := range tree {
			equal(t, read(t, artifact.Dir, name), texts[1])
		}
	}
}

func TestAFileThatIsALinkIsRewrittenForItsOwnModule(t *testing.T) {
	t.Parallel()
	original := call("m", "a/b/c")
	dir := testkit.Dir(t, files{"shared.tf": original, "envs/prod/a.tf": ""})
	must(t, os.Symlink("../../shared.tf", filepath.Join(dir, "envs/prod/b.tf")))
	artifact, err := vendor(t, dir, Options{ModuleDir: "envs/prod"}, fetched(t, onePackage))
	must(t, err)
	equal(t, read(t, artifact.Dir, "envs/prod/b.tf"), call("m", "../../.tfdeploy-modules/m"))
	equal(t, read(t, artifact.Dir, "shared.tf"), original)
}

func TestAPackageLosesWhatADeployWouldRefuse(t *testing.T) {
	t.Parallel()
	from := fetched(t, map[string]files{"m": {
		"a.tf": "", "run.sh": "", ".gitignore": "*", ".git/config": "", ".hg/hgrc": "", "examples/terraform.tfstate": "", "examples/a.tf": "",
	}})
	for name, target := range map[string]string{"inside": "../a.tf", "absolute": "/usr/bin/python", "outside": "../../x"} {
		must(t, os.Symlink(target, filepath.Join(from.ModulesDir, "m/examples", name)))
	}
	must(t, os.Chmod(filepath.Join(from.ModulesDir, "m/run.sh"), 0o700))
	must(t, os.Chmod(filepath.Join(from.ModulesDir, "m/a.tf"), 0o664))
	dir := testkit.Dir(t, files{"a.tf": call("m", "a/b/c")})
	artifact, err := vendor(t, dir, Options{}, from)
	must(t, err)
	copied := filepath.Join(artifact.Dir, vendorDir, "m")
	equal(t, namesUnder(t, copied), []string{".gitignore", "a.tf", "examples/a.tf", "examples/inside", "run.sh"})
	for name, want := range map[string]os.FileMode{"run.sh": 0o755, "a.tf": 0o644} {
		info, err := os.Stat(filepath.Join(copied, name))
		must(t, err)
		equal(t, info.Mode(), want)
	}

	_, err = vendor(t, dir, Options{Limits: archive.Limits{Entries: 7}}, from)
	wantRefusal(t, err, "limit of 7 entries")
	must(t, os.Symlink("/etc/b.tf", filepath.Join(from.ModulesDir, "m/b.tf")))
	_, err = vendor(t, dir, Options{}, from)
	wantRefusal(t, err, "leaves the archive")
}

func TestACallWithAVariableIsLeftAndNamed(t *testing.T) {
	t.Parallel()
	own := call("m", "a/b/c") + "module \"v\" {\n source = \"a/b/c\"\n version = var.v\n}\n"
	nested := call("n", "git::https://ci:${var.token}@example.com/a")
	artifact, err := vendor(t, testkit.Dir(t, files{"a.tf": own}), Options{}, fetched(t, map[string]files{"m": {"a.tf": nested}}))
	must(t, err)
	equal(t, namesOf(artifact.NotVendored), []string{"module.m.module.n", "module.v"})
	equal(t, read(t, artifact.Dir, "a.tf"), strings.Replace(own, "a/b/c", "./.tfdeploy-modules/m", 1))
	equal(t, read(t, artifact.Dir, vendorDir+"/m/a.tf"), nested)
}

func TestACredentialThatWouldStayIsRefused(t *testing.T) {
	t.Parallel()
	for source, refused := range map[string]bool{
		"git::https://me:hunter22@example.com/a":                       true,
		"git::https://hunter22hunter22hunter22@example.com/a":          true,
		"git::ssh://git@example.com/a?ref=v1&sshkey=hunter22":          true,
		"s3::https://example.com/a.zip?aws_access_key_secret=hunter22": true,
		"https://example.com/a.zip?sv=1&sig=hunter22":                  true,
		"git::ssh://git@example.com:22/a?ref=a@b":                      false,
		"git::https://team@example.com/a":                              false,
		"https://example.com/a.zip?token=${var.token}":                 false,
	} {
		dynamic := call("n", source+"${var.x}")
		for place, test := range map[string]struct{ own, remote files }{
			"other/a.tf":          {own: files{"other/a.tf": call("n", source)}},
			"b.tf":                {own: files{"b.tf": dynamic}},
			"c.tf":                {own: files{"c.tf": call("n", source), "c.tofu": ""}},
			vendorDir + "/m/a.tf": {remote: files{"a.tf": dynamic}},
		} {
			remote := files{"a.tf": ""}
			maps.Copy(remote, test.remote)
			_, err := vendor(t, testkit.Dir(t, test.own.With("a.tf", call("m", "a/b/c"))), Options{}, fetched(t, map[string]files{"m": remote}))
			if !refused {
				must(t, err)
				continue
			}
			wantRefusal(t, err, place+":2: a module's source holds a credential")
			equal(t, strings.Contains(fmt.Sprint(err), "hunter22"), false)
		}
	}
}

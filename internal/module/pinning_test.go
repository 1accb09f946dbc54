package module

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestSourceIsPinned(t *testing.T) {
	t.Parallel()
	hash := strings.Repeat("0a", 20)
	for source, want := range map[string]bool{
		"git::https://git.example/m.git//sub?depth=1&ref=v1.2.3":   true,
		"git::ssh://git@git.example/m.git?ref=" + hash:             true,
		"git::https://git.example/m?ref=0a1b2c3":                   true,
		"git::https://git.example/m?ref=tags/0.25.0":               true,
		"git::https://git.example/m?ref=vpc-v1.2.3-rc.1":           true,
		"git::https://git.example/m?ref=origin/1.2.3":              false,
		"git::https://git.example/m?ref=v1.2":                      false,
		"git::https://git.example/m?ref=main":                      false,
		"git::https://git.example/v1.2.3":                          false,
		"hg::https://hg.example/m?rev=" + hash:                     true,
		"hg::https://hg.example/m?ref=v1.2.3":                      false,
		"https://files.example/m.zip?checksum=sha1:" + hash:        true,
		"https://files.example/m.zip?checksum=file:https://a/sums": false,
		"https://files.example/v1.2.3/m.zip?ref=v1.2.3&version=1":  false,
		"s3::https://s3.example/b/m.tar.gz//sub?version=abc":       true,
		"s3::https://s3.example/b/m?archive=zip&version=abc":       true,
		"s3::https://s3.example/b/m.zip?archive=false&version=abc": false,
		"s3::https://s3.example/b/m.zip?version=null":              false,
		"s3::https://s3.example/b/dir?version=abc":                 false,
		"gcs::https://gcs.example/storage/v1/b/m.zip#1700000000":   true,
		"gcs::https://gcs.example/storage/v1/b/m.zip":              false,
		"oci://oci.example/m?digest=sha256:" + hash:                true,
		"oci://oci.example/m?tag=1.2.3":                            true,
		"oci://oci.example/m?tag=latest":                           false,
		"file:///opt/modules/m":                                    false,
	} {
		if got := parseSource(source).isPinned(); got != want {
			t.Errorf("%s: pinned is %t", source, got)
		}
	}
}

func TestSourceIsShownWithoutCredentials(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"git::https://hunter2:hunter2@git.example/m//a?sshkey=hunter2&ref=a/b": "git::https://git.example/m//a?ref=a/b",
		"s3::https://s3.example/b/m.zip?aws_access_key_secret=hunter2":         "s3::https://s3.example/b/m.zip",
		"git::https://a:hunter2%@git.example/m":                                "git::",
		"git::a:hunter2@git.example/m":                                         "git::",
		"https://[::1]/m.zip?token=hunter2#hunter2":                            "https://[::1]/m.zip",
	} {
		equal(t, parseSource(source).String(), want)
	}
}

func TestRegistryVersionIsPinned(t *testing.T) {
	t.Parallel()
	call := func(version string) string { return "module \"far\" {\n source = \"x/y/z\"\n" + version + "\n}" }
	records, err := json.Marshal(manifest{Modules: []record{
		{Key: "near", Source: "./near", Dir: "near"},
		{Key: "near.far", Source: "r.example/x/y/z", Version: "1.2.0", Dir: "far"},
	}})
	must(t, err)
	tree := files{
		"modules/" + manifestFile: string(records),
		"far/main.tf":             "",
		"terraform.tfvars":        `packed = "1.2.0"`,
		"main.tf": `variable "packed" { default = "~> 1.0" }
			variable "given" { default = "~> 1.0" }
			variable "loosened" { default = "1.2.0" }
			locals { all = { exact = "= 1.2.0", range = ">= 1.2.0" } }
			module "near" {
			  source   = "./near"
			  all      = local.all
			  packed   = var.packed
			  given    = "${var.given}"
			  loosened = var.loosened
			}`,
		"near/a.tf.json": `{"variable": {"own": {"default": "1.2.0"}}, "locals": {"own": "${var.own}", "circle": "${local.circle}"}}`,
	}
	for version, pinned := range map[string]bool{
		`"1.2.0"`: true, `"= v1.2"`: true, `">= 1, 1.2.0"`: true, "": false, `"~> 1.2.0"`: false, `"!= 1.2.0"`: false, `"<= 1.2.0"`: false,
		"local.own": true, "var.packed": true, "var.given": true, `var.all["exact"]`: true,
		"var.loosened": false, "var.all.range": false, "var.all.none": false, `"~> ${var.own}"`: false, "local.circle": false,
	} {
		if version != "" {
			version = "version = " + version
		}
		dir := testkit.Dir(t, tree.With("near/main.tf", call(version)))
		usage, err := SurveyWith(dir, filepath.Join(dir, "modules"), true, map[string]string{"given": "1.2.0", "loosened": "~> 1.2"})
		must(t, err)
		if got := strings.Join(usage.Floating, ""); pinned != (got == "") || !pinned && got != "near/main.tf:1: module.near.module.far (r.example/x/y/z)" {
			t.Errorf("with %s, these float: %s", version, got)
		}
	}
}

func git(t *testing.T, dir, words string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "git", strings.Fields("-c user.name=a -c user.email=a@example.invalid "+words)...)
	command.Dir, command.Env = dir, []string{"HOME=" + t.TempDir()}
	out, err := command.Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}

func TestFetchedModules(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		repository := testkit.Dir(t, files{"sub/main.tf": "", "script.sh": "", ".env": ""})
		for _, words := range []string{"init -b main", "add .", "commit -m a", "tag v1.0.0", "branch v2.0.0"} {
			git(t, repository, words)
		}
		source := "git::file://" + repository + "//sub?ref="
		tree := files{}
		for name, ref := range map[string]string{"tag": "v1.0.0", "again": "v1.0.0", "shallow": "v2.0.0&depth=1", "commit": git(t, repository, "rev-parse HEAD"), "branch": "v2.0.0"} {
			tree[name+".tf"] = fmt.Sprintf("module %q { source = %q }", name, source+ref)
		}
		get := func() (*Usage, string) {
			dir := testkit.Dir(t, tree)
			run(t, e, dir, "get", "TF_VAR_ref=v1.0.0")
			digest, err := Digest(dir, filepath.Join(dir, ".terraform", "modules"))
			must(t, err)
			return survey(t, dir, e.Name == "tofu"), digest
		}
		usage, first := get()
		equal(t, usage.Floating, []string{"branch.tf:1: module.branch (" + source + "v2.0.0)", "shallow.tf:1: module.shallow (" + source + "v2.0.0)"})
		git(t, repository, "commit --allow-empty -m b")
		_, second := get()
		equal(t, second, first)

		variable := `variable "ref" {}`
		if e.Name != "tofu" {
			e.SkipBefore(t, "1.15.0")
			variable = `variable "ref" { const = true }`
		}
		tree = files{"main.tf": variable + "\nmodule \"m\" { source = \"" + source + "${var.ref}\" }"}
		usage, _ = get()
		equal(t, usage, &Usage{Remote: true, DynamicCalls: true})
	})
}

func TestDigest(t *testing.T) {
	t.Parallel()
	const records = `{"Modules": [{"Dir": "."}, {"Key": "near", "Source": "./near", "Dir": "near"}%s]}`
	far := func(subdir string) string {
		return fmt.Sprintf(records, `, {"Key": "far", "Source": "x/y/z", "Dir": "../modules/far/`+subdir+`"}`)
	}
	digest := func(tree files, change func(file string) error) string {
		dir := testkit.Dir(t, tree)
		if change != nil {
			must(t, change(filepath.Join(dir, "modules", "far", "run")))
		}
		sum, err := Digest(filepath.Join(dir, "root"), filepath.Join(dir, "modules"))
		must(t, err)
		return sum
	}
	const manifest = "modules/" + manifestFile
	tree := files{"root/near/a.tf": "", manifest: far("a"), "modules/far/a/a.tf": "", "modules/far/run": "a"}
	equal(t, digest(files{}, nil), "")
	equal(t, digest(tree.With(manifest, fmt.Sprintf(records, "")), nil), "")

	// Hosts store the digest, so it must never change for the same content.
	const want = "sha256:07dffcc6ad510757b5d3ba7e9ea8ae728e2183fa16e226d0c6a984471ad2b282"
	equal(t, digest(tree, nil), want)
	equal(t, digest(tree.With("modules/far/.git/HEAD", "a").With("modules/far/a/.git", "a").With("root/near/a.tf", "a"), nil), want)
	equal(t, digest(tree, func(file string) error { return os.Chtimes(file, time.Time{}, time.Unix(1, 0)) }), want)
	equal(t, digest(tree, func(file string) error { return os.Chmod(file, 0o400) }), want)

	twice := tree.With(manifest, fmt.Sprintf(records, `, {"Key": "a", "Dir": "../modules/a"}, {"Key": "b", "Dir": "../modules/b"}`)).
		With("modules/a/main.tf", "").With("modules/b/main.tf", "")
	equal(t, digest(twice.With("modules/a/.env", "a"), nil), digest(twice.With("modules/b/.env", "a"), nil))

	others := []string{
		want,
		digest(tree.With("modules/far/.env", "a"), nil),
		digest(tree.With("modules/far/.env", "b"), nil),
		digest(tree.With("modules/far/run", "b"), nil),
		digest(tree.With(manifest, far("b")), nil),
		digest(tree, func(file string) error { return os.Chmod(file, 0o700) }),
		digest(tree, func(file string) error { return os.Rename(file, file+"2") }),
		digest(tree, func(file string) error { return os.Symlink("a", file+"2") }),
		digest(tree, func(file string) error { return os.Symlink("b", file+"2") }),
	}
	equal(t, len(sortedSet(others)), 9)
}

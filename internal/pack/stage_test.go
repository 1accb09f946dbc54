package pack

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

func TestTerraformIgnore(t *testing.T) {
	t.Parallel()
	tree := files{
		"z.tf": "", "a.log": "", "docs/a.md": "", "docs/b.md": "", "m/docs": "", "m/a.tf": "", "m/b+{1,2}.log": "", module.LockFile: "",
		".git/HEAD": "", "m/.git": "", "m/.terraform/modules/a.tf": "", "a.tfstate": "", "m/a.tfplan": "", "terraform.tfstate.d/a/b": "",
	}
	for rules, want := range map[string][]string{
		"\ufeff.terraform*\r\n  \r\n # z.tf\r\n*.log\r\ndocs/": {module.LockFile, "m/a.tf", "m/docs", "z.tf"},
		".*\n/a.*\ndocs\nb+{1,2}.log":                          {module.LockFile, "m/a.tf", "z.tf"},
		"*\n!*.tf\n!.git\n!a.tfstate":                          {module.LockFile, "m/a.tf", "z.tf"},
		".*\n/m/**\n/**/a.*\ndocs/\n!docs/b.md":                {module.LockFile, "docs/b.md", "z.tf"},
		".*\n*.md\n*.log\n!docs/\n./m/docs":                    {module.LockFile, "docs/a.md", "docs/b.md", "m/a.tf", "z.tf"},
		"\xff\xfe*\x00\r\x00\n\x00!\x00z\x00*\x00":             {module.LockFile, "z.tf"},
	} {
		equal(t, namesUnder(t, stage(t, testkit.Dir(t, tree.With(terraformIgnore, rules)), Options{}).Dir), want)
	}
}

func TestANestedTerraformIgnoreCoversItsDirectory(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, files{"a.tf": "", "x": "", "m/x": "", "m/n/x": "", "m/" + terraformIgnore: "/x\n.*"})
	equal(t, namesUnder(t, stage(t, dir, Options{}).Dir), []string{"a.tf", "m/n/x", "x"})
}

func TestBadIgnoreFilesAreRefused(t *testing.T) {
	t.Parallel()
	for want, tree := range map[string]files{
		`.terraformignore:2: "[a" is not`:              {terraformIgnore: "fine\n[a"},
		`.terraformignore:1: "!" is not`:               {terraformIgnore: "!"},
		`.terraformignore:1: "a\x00" is not`:           {terraformIgnore: "a\x00"},
		".terraformignore is larger than the limit":    {terraformIgnore: strings.Repeat("a", largestIgnoreFile+1)},
		"m/.gitignore has more than the limit of 5000": {"m/" + gitIgnore: strings.Repeat("a\n", mostPatterns+1)},
		".terraformignore is not a regular file":       {terraformIgnore + "/a": ""},
	} {
		_, err := inspect(t, testkit.Dir(t, tree), Options{})
		wantRefusal(t, err, want)
	}
}

func TestWhatIsLeftOutIsNamedOnce(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, files{
		"a.tf": "", gitIgnore: "cache/\ndist/\n.env\n*.hcl", terraformIgnore: "*.log\n!dist/app.zip\n!m/", module.LockFile: "",
		"a.log": "", "cache/a/b": "", "cache/c": "", "dist/app.zip": "", "dist/map": "", "m/.env": "", "m/a.txt": "",
		".terragrunt-cache/a/main.tf": "", "states/shop/other": "", "a.tgz": "",
	})
	output, err := os.Stat(filepath.Join(dir, "a.tgz"))
	must(t, err)
	staged := stage(t, dir, Options{OwnDirs: []string{filepath.Join(dir, "states"), ""}, Output: output})
	equal(t, namesUnder(t, staged.Dir), []string{gitIgnore, module.LockFile, terraformIgnore, "a.tf", "dist/app.zip", "m/a.txt"})
	equal(t, namesOf(staged.LeftOut), []string{".terragrunt-cache/", "cache/", "dist/map", "m/.env", "states/"})
}

func TestAnIgnoredFileThatTheEngineLoadsNeedsADecision(t *testing.T) {
	t.Parallel()
	tree := files{
		"env/a.tf": call("m", "../m"), "env/b_override.tf": "", "env/c.tofu": "", "env/d.tf.json": "{}", "env/terraform.tfvars": "",
		"env/e.auto.tfvars.json": "{}", "env/other.tfvars": "", "m/a.tf": call("n", "./n"), "m/b.tf": "", "m/terraform.tfvars": "",
		"m/n/a.tf": "", "unused/a.tf": "",
	}
	opts := Options{ModuleDir: "env"}
	for _, name := range []string{"env/b_override.tf", "env/c.tofu", "env/d.tf.json", "env/terraform.tfvars", "env/e.auto.tfvars.json", "m/b.tf", "m/n/", "env/"} {
		tree := tree.With(gitIgnore, name)
		_, err := inspect(t, testkit.Dir(t, tree), opts)
		wantRefusal(t, err, `the line "!/`+name+`" packs it`)

		kept, err := inspect(t, testkit.Dir(t, tree.With(terraformIgnore, "!/"+name)), opts)
		must(t, err)
		equal(t, len(namesUnder(t, kept.Dir)), len(tree)+1)
		if !strings.HasSuffix(name, "/") {
			dropped, err := inspect(t, testkit.Dir(t, tree.With(terraformIgnore, "/"+name)), opts)
			must(t, err)
			equal(t, slices.Contains(namesUnder(t, dropped.Dir), name), false)
		}
	}
	for _, name := range []string{"env/other.tfvars", "m/terraform.tfvars", "unused/a.tf"} {
		_, err := inspect(t, testkit.Dir(t, tree.With(gitIgnore, name)), opts)
		must(t, err)
	}
}

func TestOtherWaysToLoadAnIgnoredFile(t *testing.T) {
	t.Parallel()
	for want, tree := range map[string]files{
		`"a.tf": git`:                        {gitIgnore: "/a.tf", "a.tf": "", "child/a.tf": ""},
		`"x/b.tf": git`:                      {gitIgnore: "b.tf", "a.tf": call("m", "./${var.x}"), "x/a.tf": "", "x/b.tf": ""},
		`"m/b.tf": git`:                      {gitIgnore: "m/", terraformIgnore: "!m/a.tf", "a.tf": call("m", "./m"), "m/a.tf": "", "m/b.tf": ""},
		"these were left out:\n  \"only/\":": {gitIgnore: "only", "only/a.tf": ""},
	} {
		_, err := inspect(t, testkit.Dir(t, tree), Options{})
		wantRefusal(t, err, want)
	}
}

func TestModulesOnThisMachineMustBeInside(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"../a":          "",
		"x/y/z":         "",
		"../../b":       `"../b" is outside`,
		"./gone":        `"a/gone" is missing`,
		"/srv/b":        "absolute path",
		"file:///srv/b": "absolute path",
	} {
		_, err := inspect(t, testkit.Dir(t, files{"env/a.tf": call("a", "../a"), "a/a.tf": call("b", source)}), Options{ModuleDir: "env"})
		wantRefusal(t, err, want)
	}
}

func FuzzIgnoreFiles(f *testing.F) {
	for _, seed := range []string{"*\n!*.tf", "/a/**\n!a/b\\ \n[^x]?/", "\xff\xfe*\x00", "{a,b}\n\\\n**/**/c"} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, forGit, forTerraform string) {
		dir := testkit.Dir(t, files{gitIgnore: forGit, terraformIgnore: forTerraform, module.LockFile: "", "a.tf": "", "a/b/c": "", "a/x.tfstate": ""})
		into := t.TempDir()
		if _, err := Stage(t.Context(), dir, into, Options{Limits: archive.Limits{Entries: 10}}); err != nil {
			if _, refused := errors.AsType[*Error](err); !refused {
				t.Fatal(err)
			}
		} else if names := namesUnder(t, into); !slices.Contains(names, module.LockFile) || slices.Contains(names, "a/x.tfstate") {
			t.Errorf("packed %q", names)
		}
	})
}

package module

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestSourceKeeps(t *testing.T) {
	t.Parallel()
	tree := files{
		"a.tf": "", "a.log": "", "docs/a.md": "", "docs/b.md": "", "m/docs": "", "m/a.tf": "", "m/b+(1).log": "", LockFile: "",
		".git/HEAD": "", "m/.git": "", "m/.terraform/modules/a.tf": "", "a.tfstate": "", "m/a.tfplan": "", "terraform.tfstate.d/a/b": "",
	}
	for rules, want := range map[string][]string{
		"\ufeff.terraform*\r\n  \r\n# a.tf\r\n*.log\r\ndocs/": {LockFile, "a.tf", "m", "m/a.tf", "m/docs"},
		".*\n/a.*\ndocs\nb+(1).log":                           {LockFile, "m", "m/a.tf"},
		"*\n!*.tf\n!.git\n!*.tfstate":                         {LockFile, "a.tf", "m/a.tf"},
		".*\n/m/\n/**/a.*\ndocs/\n!docs/b.md":                 {LockFile, "docs/b.md"},
	} {
		dir := testkit.Dir(t, tree.With(ignoreFile, rules))
		source, err := OpenSource(dir)
		must(t, err)
		var got []string
		must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return err
			}
			kept, err := source.Keep(name, entry)
			if kept {
				got = append(got, name)
			}
			return err
		}))
		equal(t, got, want)
	}
}

func TestOpenSourceRefusesBadPatterns(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"[a", "![z-a]", "\xff\xfea\x00"} {
		_, err := OpenSource(testkit.Dir(t, files{ignoreFile: "fine\n" + pattern}))
		wantError(t, err, ".terraformignore:2: ")
	}
}

func TestCheckInside(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"../a":          "",
		"x/y/z":         "",
		"../../b":       `"../b" is outside`,
		"./gone":        `"a/gone" is missing`,
		"/srv/b":        "absolute path",
		"file:///srv/b": "absolute path",
	} {
		root := testkit.Dir(t, files{"env/a.tf": `module "a" { source = "../a" }`, "a/a.tf": `module "b" { source = "` + source + `" }`})
		if err := load(t, filepath.Join(root, "env"), true).CheckInside(root, "env", true); want == "" {
			must(t, err)
		} else {
			wantError(t, err, want)
		}
	}
}

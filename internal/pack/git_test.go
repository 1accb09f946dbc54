package pack

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func repository(t *testing.T, tree files) string {
	dir := testkit.Dir(t, tree)
	run(t, dir, "git", "init")
	return dir
}

func TestIgnoreFilesAreReadAsGitReadsThem(t *testing.T) {
	t.Parallel()
	tree := files{
		"main.tf": "", "a": "", "b.log": "", "#c": "", "!d": "", "{f,g}": "", "f": "",
		"x/a": "", "x/b.log": "", "x/y/a": "", "x/y/keep.log": "", "x/y/z/a": "", "w/x": "", "w/a/b": "", "x/y/" + gitIgnore: "!keep.log\n/z",
	}
	for _, rules := range []string{
		"a", "/a", "a/", "x/", "x/a", "y/a", "**/y/a", "x/**", "x/**/a", "x/*", "x/*\n!x/y", "x\n!x/a", "*.log", "*.log\n!/b.log",
		"*\n!*/\n!*.tf", "#c", `\#c`, `\!d`, "e ", `e\ `, "{f,g}", "[!a]", "[a-b]*", "[", "?", "\ufeffa\r\nf  \r\n", "x/**\n!x/**/\n!a", " a", "f/**",
	} {
		tree := tree.With("e ", "").With(gitIgnore, rules)
		asked, alone := stage(t, repository(t, tree), Options{}), stage(t, testkit.Dir(t, tree), Options{})
		t.Run(rules, func(t *testing.T) { equal(t, namesUnder(t, alone.Dir), namesUnder(t, asked.Dir)) })
	}
}

func TestWhatARepositoryIgnores(t *testing.T) {
	top := repository(t, files{
		gitIgnore: "above\n/infra/net/anchored\ntracked\n", "infra/" + gitIgnore: "between", ".git/info/exclude": "excluded",
		"infra/net/main.tf": "", "infra/net/above": "", "infra/net/anchored": "", "infra/net/between": "", "infra/net/excluded": "",
		"infra/net/tracked": "", "infra/net/personal": "", "infra/net/sub/.gitignore": "inner", "infra/net/sub/inner": "", "infra/net/sub/above": "",
	})
	dir := filepath.Join(top, "infra/net")
	run(t, dir, "git", "add --force tracked")
	run(t, dir, "git", "init sub")
	t.Setenv("XDG_CONFIG_HOME", testkit.Dir(t, files{"git/ignore": "personal"}))
	t.Setenv("GIT_INDEX_FILE", ".git/index.lock") // as in a hook
	equal(t, namesOf(stage(t, dir, Options{}).LeftOut), []string{"above", "anchored", "between", "excluded", "personal", "sub/inner"})

	t.Setenv("PATH", t.TempDir())
	equal(t, namesOf(stage(t, dir, Options{}).LeftOut), []string{"above", "anchored", "between", "excluded", "sub/inner", "tracked"})
}

func TestADirectoryThatGitIgnoresCanBePacked(t *testing.T) {
	t.Parallel()
	top := repository(t, files{gitIgnore: "build/\n.env", "build/main.tf": "", "build/.env": "", "build/a/b/main.tf": "", "build/a/b/.env": ""})
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(filepath.Join(top, "build/a/b"), link))
	equal(t, namesUnder(t, stage(t, filepath.Join(top, "build"), Options{}).Dir), []string{"a/b/main.tf", "main.tf"})
	equal(t, namesUnder(t, stage(t, link, Options{}).Dir), []string{"main.tf"})
}

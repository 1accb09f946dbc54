package pack

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

type files = testkit.Files

// TestMain keeps the developer's own settings from git.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull} {
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantRefusal wants no error if part is empty.
func wantRefusal(t *testing.T, err error, part string) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); part == "" && err != nil || part != "" && (!ok || !strings.Contains(err.Error(), part)) {
		t.Errorf("got %v (%T), want a refusal with %q", err, err, part)
	}
}

// run runs a program with words as its arguments, and returns its standard output.
func run(t *testing.T, dir, program, words string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, strings.Fields(words)...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CHECKPOINT_DISABLE=1", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, words, err, out, &stderr)
	}
	return string(out)
}

func stage(t *testing.T, dir string, opts Options) Staged {
	t.Helper()
	staged, err := Stage(t.Context(), dir, t.TempDir(), opts)
	must(t, err)
	return staged
}

func inspect(t *testing.T, dir string, opts Options) (Inspected, error) {
	staged, err := Stage(t.Context(), dir, t.TempDir(), opts)
	if err != nil {
		return Inspected{}, err
	}
	return staged.Inspect(true)
}

// namesUnder lists the files and links.
func namesUnder(t testing.TB, dir string) (names []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func namesOf(list []Omission) (names []string) {
	for _, o := range list {
		names = append(names, o.Name)
	}
	return names
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(content)
}

func call(name, source string) string {
	return "module \"" + name + "\" {\n  source = \"" + source + "\"\n}\n"
}

package module

import (
	"bytes"
	"fmt"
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

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(content)
}

func load(t *testing.T, dir string, tofu bool) *Module {
	t.Helper()
	module, err := Load(dir, tofu)
	must(t, err)
	return module
}

// run runs an engine with words as its arguments, and returns its standard output.
func run(t *testing.T, e testkit.Engine, dir, words string, env ...string) string {
	t.Helper()
	out, err := try(t, e, dir, words, env...)
	must(t, err)
	return out
}

// try is [run] for a command that may fail.
func try(t *testing.T, e testkit.Engine, dir, words string, env ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), e.Path, strings.Fields(words)...)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append([]string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "TF_INPUT=0"}, env...)
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", e.Name, words, err, out, &stderr)
	}
	return string(out), err
}

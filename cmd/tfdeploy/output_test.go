//go:build !windows

package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	check := func(what string, run func(*cli) int) {
		var stderr strings.Builder
		c := &cli{stdout: &output{to: fullDisk{}}, console: plainConsole(&stderr)}
		if status := run(c); status != exitFailed || !strings.Contains(stderr.String(), "standard output could not be written") {
			t.Errorf("%s exits %d, and says %q", what, status, stderr.String())
		}
	}
	for _, line := range []string{"help", "plan --help", "--version", "version", "version --json", "completion bash", "nonsense --json"} {
		check(line, func(c *cli) int { return c.execute(t.Context(), strings.Fields(line)) })
	}
	for _, err := range []error{nil, &tfdeploy.Error{Retryable: true}} {
		check("drift", func(c *cli) int {
			c.print(&report{Result: tfdeploy.Result{Targets: []tfdeploy.TargetResult{{Host: "a", Status: tfdeploy.StatusDrifted}}}}, err)
			return c.finish()
		})
	}
}

func TestAFullDiskLeavesTheOldFileAndMayBeRetried(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "plan")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	err := writeAtomically(path, 0o600, func(w io.Writer) error {
		w.(*draft).to = fullDisk{}
		_, err := io.WriteString(w, "new")
		return errors.New("reworded: " + err.Error())
	})
	if !tfdeploy.Retryable(err) || !strings.Contains(err.Error(), "plan: no space left") {
		t.Errorf("got %v", err)
	}
	left, _ := os.ReadDir(filepath.Dir(path))
	if content, _ := os.ReadFile(path); string(content) != "old" || len(left) != 1 {
		t.Errorf("the file has %q, and its directory %v", content, left)
	}
}

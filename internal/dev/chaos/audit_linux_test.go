package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func (t *trial) find(format string, args ...any) {
	t.findings = append(t.findings, fmt.Sprintf(format, args...))
}

// world lists the objects that exist.
func (t *trial) world() []string {
	files, _ := filepath.Glob(t.path("world/*"))
	return files
}

// unrecorded lists the objects that exist and are in none of the states.
func (t *trial) unrecorded(states ...[]byte) []string {
	return slices.DeleteFunc(t.world(), func(file string) bool {
		return slices.ContainsFunc(states, func(state []byte) bool { return bytes.Contains(state, []byte(`"`+file+`"`)) })
	})
}

func address(file string) string {
	return "local_file." + strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
}

// names reports whether an error lists an object as a suspect, as opposed to quoting the engine about it.
func names(err error, file string) bool {
	return err != nil && strings.Contains(err.Error(), "\n  "+address(file)+"\n")
}

func (t *trial) failedWith(code tfdeploy.Code) bool {
	return slices.ContainsFunc(tfdeploy.Errors(t.err), func(e *tfdeploy.Error) bool { return e.Code == code })
}

// auditProcesses gives a killed host's engine time to finish. Any other must be gone.
func (t *trial) auditProcesses(hostKilled bool) {
	patience := 2 * time.Second
	if hostKilled {
		patience = 2 * time.Minute
	}
	if left := Survivors(t.job.Dir, patience); len(left) > 0 {
		t.find("processes left: %v", left)
	}
}

// auditReport holds the faulted deploy's report against what exists.
func (t *trial) auditReport(report Report) {
	states := [][]byte{t.backend.State(host)}
	if saved, _ := filepath.Glob(t.path("recovery/*/errored.tfstate")); len(saved) == 1 && t.failedWith(tfdeploy.CodeStateUnsaved) {
		state, err := os.ReadFile(saved[0])
		must(t, err)
		states = append(states, state)
	}
	for _, file := range t.unrecorded(states...) {
		if !t.fault.mayForget || !t.failedWith(tfdeploy.CodeStateUnknown) || !names(t.err, file) {
			t.find("lost: %s", address(file))
		}
	}
	if len(t.backend.Locks()) > 0 && !strings.Contains(fmt.Sprint(t.err), "left locked") {
		t.find("a lock is left, and no error says so")
	}
	if report.Result != nil && t.err == nil && len(t.world()) != objects {
		t.find("the deploy succeeded with only %q", t.world())
	}
	if report.Goroutines != "" {
		t.find("goroutines left: %s", report.Goroutines)
	}
	if strings.Contains(report.Text, secret) {
		t.find("the secret is in the host's events, log or result")
	}
	if report.Result != nil {
		t.auditWorkDir()
	}
}

// auditEnd checks that all is as if there had been no fault.
func (t *trial) auditEnd() {
	state := t.backend.State(host)
	for _, file := range t.unrecorded(state) {
		t.find("built twice: %s", address(file))
	}
	if recorded := t.backend.Resources(host); len(t.world()) < objects || len(recorded) != objects+1 {
		t.find("incomplete: %q exist, and the state has %q", t.world(), recorded)
	}
	if t.existing && !bytes.Contains(state, []byte(t.oldObjectID())) {
		t.find("the earlier release's object is gone from the state")
	}
	if len(t.backend.Locks()) > 0 {
		t.find("a lock is left at the end")
	}
	if strings.Contains(t.story.String(), secret) {
		t.find("the secret is in an error")
	}
	t.auditProcesses(false)
	t.auditWorkDir()
	t.auditRecoveryDir()
}

func (t *trial) oldObjectID() string {
	var state struct {
		Resources []struct {
			Instances []struct{ Attributes struct{ ID string } }
		}
	}
	must(t, json.Unmarshal(t.oldState, &state))
	return state.Resources[0].Instances[0].Attributes.ID
}

func (t *trial) auditWorkDir() {
	if left, _ := filepath.Glob(t.path("work/*")); len(left) > 0 {
		t.find("work directory not cleared: %q", left)
	}
}

// auditRecoveryDir allows the secret only in the private copies of states that a recovery keeps.
func (t *trial) auditRecoveryDir() {
	root := os.DirFS(t.path("recovery"))
	must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.find("not private: %s", name)
		}
		isCopy := strings.HasPrefix(name, "kept/") && strings.HasSuffix(name, ".tfstate")
		if data, _ := fs.ReadFile(root, name); !isCopy && bytes.Contains(data, []byte(secret)) {
			t.find("the secret is in %s", name)
		}
		return err
	}))
}

// TestTheAuditCanFail does by hand what a careless tool would do after a refused write.
func TestTheAuditCanFail(t *testing.T) {
	if testing.Short() {
		t.Skip("runs a real engine: leave out -short")
	}
	t.Parallel()
	trial := newCampaign(t, testkit.Tofu(t)).newTrial(t, script{fault: refusedWrites})
	trial.suffer()
	if !trial.failedWith(tfdeploy.CodeStateUnsaved) || len(trial.findings) > 0 {
		t.Fatalf("before any damage: %v %q", trial.err, trial.findings)
	}

	must(t, os.RemoveAll(trial.path("recovery")))
	trial.backend.SetLock(host, "forgotten", "nobody")
	trial.auditReport(Report{Text: secret, Goroutines: "one"})
	trial.backend.SetLock(host, "", "")

	stray := exec.CommandContext(t.Context(), "sleep", "600")
	stray.Dir = trial.path("work")
	must(t, stray.Start())
	t.Cleanup(func() { _ = stray.Wait() })
	must(t, trial.deploy())
	must(t, os.WriteFile(trial.path("work/plan"), nil, 0o600))
	must(t, os.WriteFile(trial.path("recovery/log"), []byte(secret), 0o600))
	must(t, os.Chmod(trial.path("recovery/log"), 0o644))
	trial.auditEnd()

	for _, want := range []string{
		"lost: local_file.db", "built twice: local_file.db", "a lock is left", "goroutines left", "processes left",
		"the secret is in the host's", "the secret is in log", "not private: log", "work directory not cleared",
	} {
		if !slices.ContainsFunc(trial.findings, func(finding string) bool { return strings.HasPrefix(finding, want) }) {
			t.Errorf("the audit missed %q, and found %q", want, trial.findings)
		}
	}
}

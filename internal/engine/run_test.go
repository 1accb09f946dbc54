//go:build linux || darwin

package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ready is a script's way to call OnHook.
const ready = `echo '{"type": "apply_start"}'; `

func script(t *testing.T, text string) Command {
	t.Helper()
	dir := t.TempDir()
	return Command{Program: "bash", Args: []string{"-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: dir, LogDir: dir, Streams: true}
}

func run(ctx context.Context, t *testing.T, cmd Command) *Outcome {
	t.Helper()
	outcome, err := Run(ctx, cmd)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestStoppingGoesOnlyAsFarAsItMust(t *testing.T) {
	const idle = ready + "while :; do sleep 0.02; done"
	for name, test := range map[string]struct {
		text             string
		grace            time.Duration
		interrupts, exit int
	}{
		"stops at once":       {`trap 'exit 1' INT TERM; ` + idle, time.Hour, 1, 1},
		"stops the next time": {`trap 'trap "exit 1" INT TERM' INT TERM; ` + idle, 2 * time.Second, 2, 1},
		"deaf, with no state": {`trap '' INT TERM; ` + idle, 0, 1, -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cmd := script(t, test.text)
			cmd.Grace, cmd.OnHook = test.grace, func(Hook) {
				if !Running(cmd.LogDir) {
					t.Error("a live engine is not seen as running")
				}
				cancel()
			}
			if got := run(ctx, t, cmd); got.Interrupts != test.interrupts || got.ExitCode != test.exit || Running(cmd.LogDir) {
				t.Errorf("ended with %s after %d interrupts", got.Ending, got.Interrupts)
			}
		})
	}
}

func TestNothingStartsAfterACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, script(t, "true")); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

// wantAllEnd runs a script whose processes hold the file "alive" open.
func wantAllEnd(ctx context.Context, t *testing.T, cmd Command) {
	t.Helper()
	path := filepath.Join(cmd.Dir, "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	gone := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(path) // This returns when the last process has closed it.
		gone <- err
	}()
	run(ctx, t, cmd)
	select {
	case err := <-gone:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(time.Minute):
		t.Fatal("a child is still running")
	}
}

func TestChildrenEndWithTheEngineWhateverTheirGroup(t *testing.T) {
	wantAllEnd(t.Context(), t, script(t, "exec 3>alive; sleep 600 & set -m; sleep 600 &"))
}

func TestDaemonsEndWithAnInterruptedEngine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := script(t, `exec 3>alive; setsid bash -c 'touch away; read -t 90 <> <(:)' & until [ -e away ]; do sleep 0.02; done; `+ready+"sleep 600")
	cmd.Mark, cmd.OnHook = "RUN="+cmd.Dir, func(Hook) { cancel() }
	cmd.Env = append(cmd.Env, cmd.Mark)
	wantAllEnd(ctx, t, cmd)
}

func TestLongLinesAreReadAndADumpIsKeptApart(t *testing.T) {
	const dump = `{"version": 4, "terraform_version": "1.9.0", "secret": "x"}`
	got := run(t.Context(), t, script(t, `
		printf '{"type": "diagnostic", "diagnostic": {"summary": "Long", "detail": "%0100000d"}}\n' 0
		printf '{"type": "cut sh'
		printf 'Error: Not saved\n%s\nsee above' '`+dump+`' >&2`))
	if len(got.Errors) != 2 || len(got.Errors[0].Detail) != 100000 || !got.Garbled || string(got.StateDump) != dump {
		t.Fatalf("got %d errors, garbled %t, and the dump %q", len(got.Errors), got.Garbled, got.StateDump)
	}
	if diff := cmp.Diff(Diagnostic{Summary: "Not saved", Detail: "see above", Unstructured: true}, got.Errors[1]); diff != "" {
		t.Error(diff)
	}
}

func TestDyingDiffersFromFailingAndFromHavingChanges(t *testing.T) {
	const summary = `echo '{"type": "change_summary"}'; `
	for text, want := range map[string]bool{
		"exit 1": false, summary + "exit 2": false,
		"kill -9 $$": true, "exit 11": true, "exit 2": true, summary + "echo 'fatal error: out of memory' >&2; exit 2": true,
	} {
		if got := run(t.Context(), t, script(t, text)).Died(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestIdentifyRefusesWhatIsNoRecentEngine(t *testing.T) {
	for banner, want := range map[string]string{"OpenTofu v1.9.0-rc1": "", "Terraform v1.8.5": "1.9 or later", "git 2.0": "neither"} {
		cmd := script(t, "")
		cmd.Program, cmd.Streams = filepath.Join(cmd.Dir, "shim"), false
		if err := os.WriteFile(cmd.Program, []byte("#!/bin/sh\necho "+banner), 0o700); err != nil {
			t.Fatal(err)
		}
		program, err := Identify(t.Context(), cmd, nil)
		if want == "" && !program.IsTofu() || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v", banner, program, err)
		}
	}
}

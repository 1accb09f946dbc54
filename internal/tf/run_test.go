//go:build linux || darwin

package tf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ready is a script's way to call OnHook.
const ready = `echo '{"type": "apply_start"}'; `

func script(t *testing.T, text string) Process {
	t.Helper()
	dir := t.TempDir()
	return Process{Streams: true, Command: engine.Command{Program: "bash", Args: []string{"-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: dir, LogDir: dir}}
}

func run(ctx context.Context, t *testing.T, cmd Process) *Outcome {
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
				if !engine.Running(cmd.LogDir) {
					t.Error("a live engine is not seen as running")
				}
				cancel()
			}
			if got := run(ctx, t, cmd); got.Interrupts != test.interrupts || got.ExitCode != test.exit || engine.Running(cmd.LogDir) {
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
func wantAllEnd(ctx context.Context, t *testing.T, cmd Process) {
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

func TestOnExitDoesNotWaitForOnHook(t *testing.T) {
	cmd := script(t, ready+`until [ -e heard ]; do sleep 0.02; done; echo $$ >pid; `+ready)
	var pid, hooks int
	exited := make(chan struct{})
	cmd.OnStart, cmd.OnExit = func(started int) { pid = started }, func() { close(exited) }
	cmd.OnHook = func(Hook) {
		must(t, os.WriteFile(filepath.Join(cmd.Dir, "heard"), nil, 0o600))
		<-exited
		hooks++
	}
	run(t.Context(), t, cmd)
	if written, _ := os.ReadFile(filepath.Join(cmd.Dir, "pid")); string(written) != fmt.Sprintln(pid) || hooks != 2 {
		t.Errorf("got the process %d for %s, and %d hooks", pid, written, hooks)
	}
}

func TestNoiseIsTrimmedWhileOnHookIsBlocked(t *testing.T) {
	const noise = `yes '{"@level":"info","@message":"noise","type":"provision_progress"}' | head -n 100000; `
	cmd := script(t, ready+noise+ready+noise+`echo '{"type": "change_summary"}'`)
	path := filepath.Join(cmd.LogDir, engine.StdoutFile)
	cmd.OnHook = func(Hook) {
		testkit.WaitFor(t, "the noise to be trimmed", func() bool {
			var stat syscall.Stat_t
			return syscall.Stat(path, &stat) == nil && stat.Size >= 13e6 && stat.Blocks*512 < 2*reserve
		})
	}
	live := run(t.Context(), t, cmd)
	replayed, err := Replay(cmd.LogDir)
	must(t, err)
	for _, stream := range []*Stream{&live.Stream, replayed} {
		if len(stream.Hooks) != 2 || stream.Summary == nil || stream.Garbled {
			t.Errorf("got %+v", stream)
		}
	}
}

func TestRoomIsHeldUntilItIsReleased(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs fallocate")
	}
	outcome := run(t.Context(), t, script(t, ready))
	var held, released syscall.Stat_t
	must(t, syscall.Stat(outcome.Stdout, &held))
	engine.ReleaseRoom(filepath.Dir(outcome.Stdout))
	must(t, syscall.Stat(outcome.Stdout, &released))
	if held.Blocks*512 < reserve || released.Blocks*512 >= reserve || released.Size != held.Size {
		t.Errorf("%d blocks were held, and %d are left", held.Blocks, released.Blocks)
	}
}

func TestDyingDiffersFromFailingAndFromHavingChanges(t *testing.T) {
	const summary = `echo '{"type": "change_summary"}'; `
	for text, want := range map[string]bool{
		"exit 1": false, summary + "exit 2": false, summary + "echo 'no panic: all is well' >&2; exit 2": false,
		"kill -9 $$": true, "exit 11": true, "exit 2": true, summary + "echo 'fatal error: out of memory' >&2; exit 2": true,
	} {
		if got := run(t.Context(), t, script(t, text)).Died(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

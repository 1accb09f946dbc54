package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// process is a server that a test started.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
}

// startServer starts the command and waits until it is ready. It is stopped with
// the signal when the test ends, or when the test's process dies.
func startServer(t testing.TB, command *exec.Cmd, stopSignal os.Signal, ready func() bool) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	must(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	dieWithParent(command)

	p := &process{command: command, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that started the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		started <- command.Start()
		_ = command.Wait() // a stopped server's status says nothing
	}()
	must(t, <-started)
	t.Cleanup(func() { p.stop(stopSignal) })

	WaitFor(t, filepath.Base(command.Path)+" to start", func() bool {
		select {
		case <-p.exited:
			text, _ := os.ReadFile(log.Name())
			t.Fatalf("%s exited while starting:\n%s", command, text)
		default:
		}
		return ready()
	})
	return p
}

// stop returns once the server has exited. Signals fail only if it already has.
func (p *process) stop(signal os.Signal) {
	_ = p.command.Process.Signal(signal)
	select {
	case <-p.exited:
	case <-time.After(patience):
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// output runs the command to its end and returns its standard output.
func output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, stdout, &stderr)
	}
	return string(stdout)
}

// Package engine runs OpenTofu and Terraform so that stopping them, or the death
// of the host, loses no state, and reads what they print.
//
// terraform-exec cannot do this job: it refuses TF_VAR_ variables, and kills the
// engine outright when the host dies.
package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	followInterval = 50 * time.Millisecond
	// After a second interrupt the engine gives itself five seconds to exit.
	exitPatience = 10 * time.Second
	// A command that holds no lock and writes no state need not be waited for.
	idlePatience = time.Second
)

// ErrUnsupported is returned where an engine cannot be stopped safely.
var ErrUnsupported = errors.New("this operating system is unsupported: only on Linux and macOS can an engine be stopped without losing its state")

// A Command is one run of an engine.
type Command struct {
	Program string
	Args    []string
	Dir     string
	Env     []string
	// Mark is an entry of Env that is this run's alone. After an interrupt, the
	// daemons that have inherited it are ended too.
	Mark string
	// LogDir receives the output, by which [Running] knows the engine.
	LogDir string
	// Grace is the time between the two interrupts. It is zero for a command
	// that holds no lock and writes no state.
	Grace time.Duration
	// Streams says that standard output is the engine's -json message stream.
	Streams bool
	// OnStart, if set, gets the engine's process ID, on the goroutine that called [Run].
	OnStart func(pid int)
	// OnHook, if set, follows the stream's objects, on the goroutine that called [Run].
	OnHook func(Hook)
	// OnExit, if set, runs on another goroutine as soon as an engine that started has
	// exited, even while OnHook is blocked. It follows OnStart, and [Run] waits for it.
	OnExit func()
}

// An Outcome is how a command ended. Its text is raw, and may hold secrets.
type Outcome struct {
	Stream
	// ExitCode is -1 after a signal.
	ExitCode int
	// Ending describes the exit, as in "signal: killed".
	Ending string
	// Interrupts counts the times that the engine was asked to stop.
	Interrupts int
	// Stdout is the path of the standard output.
	Stdout string
}

// Died reports whether the engine was killed or crashed, as opposed to failing.
// Two is the exit code of a crash, and of a plan that has changes.
func (o *Outcome) Died() bool {
	return o.ExitCode != 0 && o.ExitCode != 1 && (o.ExitCode != 2 || o.Summary == nil || o.says(crash))
}

// Run runs the command to its end. When ctx is done it interrupts the engine,
// waits, interrupts it again, and only then kills it. An error means that the
// engine did not start.
func Run(ctx context.Context, cmd Command) (*Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Output goes to files: with a pipe, the host's death would kill the engine by
	// SIGPIPE before it had saved the state.
	stdout, err := createLog(filepath.Join(cmd.LogDir, stdoutFile))
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := createLog(filepath.Join(cmd.LogDir, stderrFile))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	log, err := os.Open(stdout.Name())
	if err != nil {
		return nil, err
	}
	defer log.Close()

	proc, err := start(cmd, stdout, stderr)
	if err != nil {
		return nil, err
	}
	if cmd.OnStart != nil {
		cmd.OnStart(proc.Pid)
	}
	// Stopping has its own goroutine, so that a slow OnHook cannot delay it.
	interrupts := make(chan int, 1)
	go func() {
		sent := stopWhenDone(ctx, proc, cmd.Grace)
		if cmd.OnExit != nil {
			cmd.OnExit()
		}
		interrupts <- sent
	}()

	outcome := &Outcome{Stdout: stdout.Name()}
	if cmd.Streams {
		outcome.follow(log, proc.exited, cmd.OnHook)
	}
	if outcome.Interrupts = <-interrupts; outcome.Interrupts > 0 && cmd.Mark != "" {
		killMarked(cmd.Mark)
	}
	outcome.ExitCode, outcome.Ending = proc.state.ExitCode(), proc.state.String()
	outcome.readStderr(cmd.LogDir)
	return outcome, nil
}

// stopWhenDone returns once the engine has exited, with the number of interrupts sent.
func stopWhenDone(ctx context.Context, proc *process, grace time.Duration) int {
	select {
	case <-proc.exited:
		return 0
	case <-ctx.Done():
	}
	waits := []time.Duration{grace, exitPatience}
	if grace == 0 {
		waits = []time.Duration{idlePatience}
	}
	for sent, wait := range waits {
		proc.interrupt()
		select {
		case <-proc.exited:
			return sent + 1
		case <-time.After(wait):
		}
	}
	proc.kill()
	<-proc.exited
	return len(waits)
}

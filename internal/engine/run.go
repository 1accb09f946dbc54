// Package engine runs OpenTofu and Terraform so that stopping them, or the death
// of the host, loses no state. Package tf knows what they take and print.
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
	// OnStart, if set, gets the engine's process ID, on the goroutine that called [Run].
	OnStart func(pid int)
	// Follow, if set, reads the output while it grows, on the goroutine that called [Run].
	Follow func(stdout *os.File, exited <-chan struct{})
	// OnExit, if set, runs on another goroutine as soon as an engine that started has
	// exited, even while Follow is blocked. It follows OnStart, and [Run] waits for it.
	OnExit func()
}

// An Exit is how a command ended.
type Exit struct {
	// ExitCode is -1 after a signal.
	ExitCode int
	// Ending describes the exit, as in "signal: killed".
	Ending string
	// Interrupts counts the times that the engine was asked to stop.
	Interrupts int
	// Stdout is the path of the standard output.
	Stdout string
}

// A Launcher stands in for [Run] where there is no engine.
type Launcher func(context.Context, Command) (Exit, error)

// Run runs the command to its end. When ctx is done it interrupts the engine,
// waits, interrupts it again, and only then kills it. An error means that the
// engine did not start.
func Run(ctx context.Context, cmd Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	// Output goes to files: with a pipe, the host's death would kill the engine by
	// SIGPIPE before it had saved the state.
	stdout, err := createLog(filepath.Join(cmd.LogDir, StdoutFile))
	if err != nil {
		return Exit{}, err
	}
	defer stdout.Close()
	stderr, err := createLog(filepath.Join(cmd.LogDir, StderrFile))
	if err != nil {
		return Exit{}, err
	}
	defer stderr.Close()

	proc, err := start(cmd, stdout, stderr)
	if err != nil {
		return Exit{}, err
	}
	if cmd.OnStart != nil {
		cmd.OnStart(proc.Pid)
	}
	// Stopping has its own goroutine, so that a slow Follow cannot delay it.
	interrupts := make(chan int, 1)
	go func() {
		sent := stopWhenDone(ctx, proc, cmd.Grace)
		if cmd.OnExit != nil {
			cmd.OnExit()
		}
		interrupts <- sent
	}()

	if cmd.Follow != nil {
		cmd.Follow(stdout, proc.exited)
	}
	sent := <-interrupts
	if sent > 0 && cmd.Mark != "" {
		killMarked(cmd.Mark)
	}
	return Exit{ExitCode: proc.state.ExitCode(), Ending: proc.state.String(), Interrupts: sent, Stdout: stdout.Name()}, nil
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

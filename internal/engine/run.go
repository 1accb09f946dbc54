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
	// A provisioner can print a megabyte in a few of these.
	followInterval = 10 * time.Millisecond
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
	return o.ExitCode != 0 && o.ExitCode != 1 && (o.ExitCode != 2 || o.Summary == nil || o.crashed())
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

	outcome := &Outcome{Stdout: stdout.Name()}
	var messages *reader
	if cmd.Streams {
		messages = newReader(&outcome.Stream, log)
		messages.onLine = newTrimmer(stdout).pass
	}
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

	if cmd.Streams {
		follow(messages, proc.exited, cmd.OnHook)
	}
	if outcome.Interrupts = <-interrupts; outcome.Interrupts > 0 && cmd.Mark != "" {
		killMarked(cmd.Mark)
	}
	outcome.ExitCode, outcome.Ending = proc.state.ExitCode(), proc.state.String()
	outcome.readStderr(cmd.LogDir)
	return outcome, nil
}

// follow reads the output until the engine has exited. It reads on another
// goroutine, so that the output is trimmed even while onHook is blocked.
func follow(messages *reader, exited <-chan struct{}, onHook func(Hook)) {
	soFar := make(chan []Hook, 1)
	publish := func() {
		select {
		case <-soFar: // The new list has these too.
		default:
		}
		soFar <- messages.stream.Hooks
	}
	go func() {
		defer close(soFar)
		for running := true; running; publish() {
			select {
			case <-exited:
				messages.finish()
				running = false
			case <-time.After(followInterval):
				messages.catchUp()
			}
		}
	}()
	reported := 0
	for hooks := range soFar {
		for ; onHook != nil && reported < len(hooks); reported++ {
			onHook(hooks[reported])
		}
	}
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

package tf

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/engine"
)

// A provisioner can print a megabyte in a few of these.
const followInterval = 10 * time.Millisecond

// A Process is one run of an engine, and how to read it.
type Process struct {
	engine.Command
	// Launch, if set, runs the command in place of [engine.Run].
	Launch engine.Launcher
	// Streams says that standard output is the engine's -json message stream.
	Streams bool
	// OnHook, if set, follows the stream's objects, on the goroutine that called [Run].
	OnHook func(Hook)
	// OnLine, if set, sees each whole message, on another goroutine, before [Run] returns.
	OnLine func([]byte)
}

// An Outcome is how a command ended, and what it said. Its text is raw, and may hold secrets.
type Outcome struct {
	engine.Exit
	Stream
}

// Died reports whether the engine was killed or crashed, as opposed to failing.
// Two is the exit code of a crash, and of a plan that has changes.
func (o *Outcome) Died() bool {
	return o.ExitCode != 0 && o.ExitCode != 1 && (o.ExitCode != 2 || o.Summary == nil || o.crashed())
}

// Run is [engine.Run], and reads what the engine prints.
func Run(ctx context.Context, p Process) (_ *Outcome, err error) {
	outcome := new(Outcome)
	if p.Streams {
		p.Follow = func(stdout *os.File, exited <-chan struct{}) {
			messages := newReader(&outcome.Stream, io.NewSectionReader(stdout, 0, math.MaxInt64))
			messages.onLine = newTrimmer(stdout).pass
			messages.onMessage = p.OnLine
			follow(messages, exited, p.OnHook)
		}
	}
	if p.Launch == nil {
		p.Launch = engine.Run
	}
	if outcome.Exit, err = p.Launch(ctx, p.Command); err != nil {
		return nil, err
	}
	outcome.readStderr(p.LogDir)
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

// Replay reads the output that a command left in logDir.
func Replay(logDir string) (*Stream, error) {
	stream := new(Stream)
	if log, err := os.Open(filepath.Join(logDir, engine.StdoutFile)); err == nil {
		defer log.Close()
		newReader(stream, log).finish()
	} else if !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	stream.readStderr(logDir)
	return stream, nil
}

// readStderr adds what commands without a stream, and crashes, print.
func (s *Stream) readStderr(logDir string) {
	file, err := os.Open(filepath.Join(logDir, engine.StderrFile))
	if err != nil {
		return
	}
	defer file.Close()
	// Of a long text only the two ends are kept, so the rest need not be read.
	head, _ := io.ReadAll(io.LimitReader(file, longestText))
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(size-longestText, int64(len(head))), longestText))
	s.addText(string(head) + string(tail))
}

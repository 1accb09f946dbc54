package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const sampleInterval = 50 * time.Millisecond

// A cost is what all processes of one contender took. The servers are not in it.
type cost struct {
	wall, cpu time.Duration
	memory    int64
}

// A meter runs commands, and adds up the processor time of their process trees.
type meter struct {
	t   testing.TB
	cpu atomic.Int64
}

func newMeter(t testing.TB) *meter { return &meter{t: t} }

// measure returns the cost of the commands that work runs.
func measure(t testing.TB, work func(*meter)) cost {
	var c cost
	m, members := newMeter(t), newFamily()
	stop := every(sampleInterval, func() { c.memory = max(c.memory, members.memory()) })
	began := time.Now()
	work(m)
	c.wall, c.cpu = time.Since(began), time.Duration(m.cpu.Load())
	stop()
	return c
}

// every calls sample again and again, until stop is called.
func every(interval time.Duration, sample func()) (stop func()) {
	var sampling sync.WaitGroup
	done := make(chan struct{})
	sampling.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-done:
				return
			case <-tick:
				sample()
			}
		}
	})
	return func() {
		close(done)
		sampling.Wait()
	}
}

type command struct {
	args, env []string
	dir       string
	// detailed says that exit status 2 is a plan's way to say that it has changes.
	detailed bool
}

// run is safe for concurrent use.
func (m *meter) run(c command) (stdout []byte, changes bool, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(m.t.Context(), c.args[0], c.args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, c.env, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	stdout, err = cmd.Output()
	if state := cmd.ProcessState; state != nil {
		m.cpu.Add(int64(state.UserTime() + state.SystemTime()))
		changes = c.detailed && state.ExitCode() == 2
	}
	if err != nil && !changes {
		return nil, false, fmt.Errorf("%s: %w\n%s", cmd, err, cmp.Or(stderr.String(), string(stdout)))
	}
	return stdout, changes, nil
}

// output runs a command that must succeed.
func (m *meter) output(c command) []byte {
	stdout, _, err := m.run(c)
	must(m.t, err)
	return stdout
}

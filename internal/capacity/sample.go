package capacity

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// shortCommand is how long a command counts as busy unseen. Most have ended by then.
	shortCommand   = 300 * time.Millisecond
	sampleInterval = 100 * time.Millisecond
	// restPerLook keeps sampling to a tenth of a core, however many threads there are.
	restPerLook = 10
)

// sampleSoon is called, under the lock, only while someone waits for a core.
func (e *Engines) sampleSoon() {
	if !e.sampling {
		e.sampling = true
		time.AfterFunc(max(sampleInterval, restPerLook*e.lookTook), e.sample)
	}
}

// sample moves each engine's load halfway to 1 if it wants a core now, or to 0 if not.
func (e *Engines) sample() {
	var watched []int
	e.mu.Lock()
	for p := range e.running {
		if time.Since(p.began) >= shortCommand {
			watched = append(watched, p.pids...)
		}
	}
	e.mu.Unlock()

	began := time.Now()
	idle := e.look(watched)
	e.update(func() {
		e.sampling, e.lookTook = false, time.Since(began)
		for p := range e.running {
			if p.load /= 2; len(p.pids) == 0 || slices.ContainsFunc(p.pids, func(pid int) bool { return !idle[pid] }) {
				p.load += 0.5
			}
		}
	})
}

// idleTrees tells of each process whether it and all its descendants sleep. It
// finds none idle where there is no /proc.
//
// It asks who wants a core, not who got one. By processor time, the engines on a
// crowded machine would look idle, and each one more would make them look more so.
func idleTrees(pids []int) map[int]bool {
	// Listing all processes is the dear part, and an engine that is awake itself needs none.
	children := sync.OnceValue(childrenOfAll)
	var busy func(pid int) bool
	busy = func(pid int) bool {
		if isAwake(pid) || children() == nil {
			return true
		}
		below := children()[pid]
		delete(children(), pid) // An ID that was reused during the listing could close a circle.
		return slices.ContainsFunc(below, busy)
	}
	idle := map[int]bool{}
	for _, pid := range pids {
		idle[pid] = !busy(pid)
	}
	return idle
}

// childrenOfAll returns nil on a system without /proc.
func childrenOfAll() map[int][]int {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil
	}
	children := map[int][]int{}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
		}
	}
	return children
}

// isAwake reports whether any thread runs, or waits for a core or the disk.
func isAwake(pid int) bool {
	threads, _ := procfs.AllThreads(pid) // A process that has ended has none.
	return slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		stat, err := thread.Stat()
		return err == nil && (stat.State == "R" || stat.State == "D")
	})
}

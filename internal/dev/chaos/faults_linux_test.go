package chaos

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A fault is one way to break a deploy.
type fault struct {
	name string
	// prepare, if set, runs before the host starts.
	prepare func(*trial)
	// strike reports false if there is nothing to hit yet. Without one, the deploy runs into the fault itself.
	strike func(*trial, *Host) bool
	// mayForget says that objects may be in no state, provided that the error names them.
	mayForget bool
}

var (
	refusedWrites = fault{name: "backend refuses writes", strike: func(t *trial, _ *Host) bool { t.backend.RefuseWrites(true); return true }}

	faults = []fault{
		{name: "cancel", strike: func(_ *trial, host *Host) bool { host.Cancel(); return true }},
		{name: "timeout", prepare: func(t *trial) { t.job.Request.Params.Timeout = t.pace.engineTime(t.moment) }},
		{name: "host killed", strike: func(_ *trial, host *Host) bool { return host.Kill() == nil }},
		refusedWrites,
		{name: "backend gone", strike: func(t *trial, _ *Host) bool { t.backend.Down(true); return true }},
		{name: "work directory full", prepare: (*trial).mountSmallDisk, strike: (*trial).fillDisk},
		{name: "provider killed", mayForget: true, strike: func(t *trial, _ *Host) bool { return KillIn(t.job.Dir, IsProvider) }},
		{name: "engine killed", mayForget: true, strike: func(t *trial, _ *Host) bool {
			return KillIn(t.job.Dir, func(program string) bool { return program == t.engine.Name })
		}},
	}
)

// A script is what a seed decides.
type script struct {
	fault  fault
	moment moment
	// existing says that the deploy adds to a state, and is not the first.
	existing bool
}

func draw(seed int) script {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	// Half of all moments lie among the objects, where there is something to lose.
	early := []step{preparing, initializing, planning, planning, startingApply}
	at := moment{step: early[random.IntN(len(early))], fraction: random.Float64()}
	if random.IntN(2) == 0 {
		at.step = building + step(random.IntN(int(ended-building)))
	}
	return script{fault: faults[seed%len(faults)], moment: at, existing: random.IntN(2) == 0}
}

// inject waits for the trial's moment, and strikes.
func (t *trial) inject(host *Host, reached <-chan struct{}) {
	select {
	case <-reached:
	case <-host.Exited:
		return
	}
	for wait := t.pace.into(t.moment); ; wait = 5 * time.Millisecond {
		select {
		case <-time.After(wait):
		case <-host.Exited:
			return
		}
		if at := step(t.at.Load()); t.fault.strike(t, host) {
			t.landed = at
			return
		}
	}
}

// heal ends every fault that lasts.
func (t *trial) heal() {
	t.backend.RefuseWrites(false)
	t.backend.Down(false)
	must(t, os.RemoveAll(t.ballast()))
	t.job.Request.Params.Timeout = 0
}

func (t *trial) ballast() string { return filepath.Join(t.path("work"), "ballast") }

func (t *trial) mountSmallDisk() {
	if unix.Mount("tmpfs", t.path("work"), "tmpfs", 0, "size=2m,mode=700") != nil {
		t.fault.name, t.fault.strike = "file size limited", (*trial).limitFileSize
		return
	}
	t.Cleanup(func() { must(t, unix.Unmount(t.path("work"), unix.MNT_DETACH)) })
}

func (t *trial) fillDisk(*Host) bool {
	return errors.Is(os.WriteFile(t.ballast(), make([]byte, 2<<20), 0o600), syscall.ENOSPC)
}

// limitFileSize stands in for a full disk where mounting is not allowed. Only the objects are small enough to be written.
func (t *trial) limitFileSize(host *Host) bool {
	limit := &unix.Rlimit{Cur: 64, Max: 64}
	err := unix.Prlimit(host.Pid, unix.RLIMIT_FSIZE, limit, nil)
	for _, process := range ProcessesIn(t.job.Dir) {
		_ = unix.Prlimit(process.ID, unix.RLIMIT_FSIZE, limit, nil) // It may have just exited.
	}
	return err == nil
}

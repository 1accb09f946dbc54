package target

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/plan"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
)

// unlockedMark is how long a live apply may have its mark without the state's
// lock, which its engine takes a moment later, and gives up a moment earlier.
const unlockedMark = 8 * time.Second

// marks tell other machines of an apply that began and never ended, where a dead
// engine leaves no lock. A mark is an empty workspace: a write to the state itself
// would make the saved plan stale. The recovery directory names this machine's own.
type marks struct {
	*Session
	dir recovery.Dir
}

func (s *Session) marks() marks { return marks{s, s.fleet.Bundle.Site.Recovery} }

func (m marks) prefix() string { return "tfdeploy-applying-" + m.ID[:16] + "-" }

// foreign picks other machines' marks of this state from a list of workspaces.
func (m marks) foreign(workspaces []string) ([]string, error) {
	own, err := m.dir.Mark(m.ID)
	return slices.DeleteFunc(workspaces, func(name string) bool { return name == own || !strings.HasPrefix(name, m.prefix()) }), recoveryUnusable(err)
}

// checkBefore is check for a plan. It shares one listing among the targets, and
// starts no process for a plan that can build nothing.
func (m marks) checkBefore(ctx context.Context, planned plan.Planned) error {
	if !m.backend.LockEndsWithEngine() || len(planned.Changes) == 0 && !m.workspace().isNamed() {
		return nil
	}
	names, err := m.backend.list(ctx, m.CLI)
	if err == nil {
		names, err = m.foreign(names)
	}
	if err != nil || len(names) == 0 {
		return err
	}
	return m.check(ctx)
}

func (m marks) listForeign(ctx context.Context) ([]string, error) {
	names, err := m.CLI.Workspaces(ctx)
	if err != nil {
		return nil, err
	}
	return m.foreign(names)
}

// check waits for another machine's apply that is alive, and refuses the state after one that is dead.
func (m marks) check(ctx context.Context) (err error) {
	var unlockedSince time.Time
	m.CLI.Await(ctx, progress.ForLock, func() (patience time.Duration) {
		var names []string
		if names, err = m.listForeign(ctx); err != nil || len(names) == 0 {
			return 0
		}
		held, probeErr := m.CLI.Holder(ctx)
		switch {
		case probeErr != nil:
			err = probeErr
			return 0
		case held != nil:
			err, unlockedSince = m.CLI.Locked(held), time.Time{}
			return m.target.LockTimeout
		case unlockedSince.IsZero():
			unlockedSince = time.Now()
		}
		if time.Since(unlockedSince) < unlockedMark {
			err = fault.New(fault.StateLocked, "another machine is starting or ending an apply of this state; nothing was applied").Advise("try again")
			return m.target.LockTimeout + 3*unlockedMark
		}
		err = errMarked(names[0])
		return 0
	})
	return err
}

func errMarked(name string) *fault.Error {
	return fault.New(fault.StateUnknown, "an apply of this state began on another machine and never ended (it left the workspace %s), "+
		"so objects may exist that the state does not know; nothing was applied", name).
		Advise("recover this target on that machine, which knows more; if it is gone, look at the real objects, " +
			"import or delete what the state lacks, and then recover with discard, on any machine")
}

func (m marks) needed(planned plan.Planned) bool {
	return m.backend.LockEndsWithEngine() && len(planned.Changes) > 0
}

// set marks the state. The caller holds the state's entry, and the apply's turn.
func (m marks) set(ctx context.Context, planned plan.Planned) error {
	if !m.needed(planned) {
		return nil
	}
	name, err := m.dir.Mark(m.ID)
	if err == nil && name == "" {
		name = m.prefix() + strings.ToLower(rand.Text()[:10])
		err = m.dir.SetMark(m.ID, name)
	}
	if err != nil {
		return recoveryUnusable(err)
	}
	return m.backend.create(ctx, m.CLI.OutOfTurn(), name)
}

// clear removes this machine's mark, if it has one. The caller holds the state's entry, which blocks nothing.
func (m marks) clear(ctx context.Context) {
	name, err := m.dir.Mark(m.ID)
	if name != "" {
		if err = m.briefly().OutOfTurn().DeleteWorkspace(context.WithoutCancel(ctx), name); err == nil {
			err = m.dir.ClearMark(m.ID)
		}
	}
	if err != nil {
		progress.Warn(ctx, progress.MarkLeft, "the workspace %s, which marks a running apply, could not be deleted; "+
			"other machines refuse this state until this one has deployed it again, or someone deletes that workspace", name)
	}
}

// clearStale removes the mark of a killed host whose engine went on to save the state.
func (m marks) clearStale(ctx context.Context) {
	if name, _ := m.dir.Mark(m.ID); name == "" {
		return
	}
	if entry, err := recovery.Open(ctx, m.dir.EntryDir(m.ID), 0); err == nil {
		defer entry.Close()
		if !entry.Record.Blocks() {
			m.clear(ctx)
		}
	}
}

// discard removes the marks of other machines whose applies are dead, and reports whether there were any.
func (m marks) discard(ctx context.Context) (found bool, err error) {
	if !m.backend.LockEndsWithEngine() {
		return false, nil
	}
	names, err := m.listForeign(ctx)
	if err != nil || len(names) == 0 {
		return false, err
	}
	if held, err := m.CLI.Holder(ctx); err != nil {
		return false, err
	} else if held != nil {
		return false, m.CLI.Locked(held)
	}
	for _, name := range names {
		if err := m.CLI.DeleteWorkspace(ctx, name); err != nil {
			return false, err
		}
	}
	return true, nil
}

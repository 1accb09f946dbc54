package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/recovery"
)

// journalDir is this state's entry in the recovery directory.
func (r *run) journalDir() string { return filepath.Join(r.call.recoveryDir, r.stateID) }

// journalWait has a floor, since others hold an entry for a moment just to look at it.
func (r *run) journalWait() time.Duration { return max(r.params.lockTimeout(), time.Second) }

func (r *run) holdJournal(ctx context.Context) (*recovery.Entry, error) {
	entry, err := recovery.Open(ctx, r.journalDir(), r.journalWait())
	return entry, r.journalError(ctx, err)
}

// checkJournal refuses a state that an earlier apply has left blocked.
func (r *run) checkJournal(ctx context.Context) error {
	wait := r.journalWait()
	if r.call.purpose == toWatch {
		wait = 0
	}
	record, err := recovery.Peek(ctx, r.journalDir(), wait)
	if record.Blocks() {
		return r.blocked(record)
	} else if errors.Is(err, recovery.ErrBusy) && r.call.purpose == toWatch {
		return nil
	}
	return r.journalError(ctx, err)
}

func (r *run) journalError(ctx context.Context, err error) error {
	if errors.Is(err, recovery.ErrBusy) {
		return r.busy(ctx)
	} else if err != nil {
		return fmt.Errorf("the recovery directory cannot be used: %w", err)
	}
	return nil
}

// busy explains that this machine is applying the state, with its lock if the backend names it.
func (r *run) busy(ctx context.Context) *Error {
	e := newError(CodeStateLocked, "%v", recovery.ErrBusy)
	if r.connection != nil {
		if exists, _ := r.selectWorkspace(ctx, false); exists {
			held, _ := r.probeLock(ctx)
			e.Lock = r.holder(held)
		}
	}
	if e.Lock != nil {
		e.Message += ", and " + e.Lock.describe()
	}
	e.Message += "; nothing was applied\ntry again when it has ended, or raise lock_timeout"
	return e
}

// blocked explains a record that blocks the state.
func (r *run) blocked(record *recovery.Record) *Error {
	began := record.Began.Format(time.RFC3339)
	if record.Unsaved {
		return newError(CodeStateUnsaved, "the backend did not take the state of the apply that began at %s, so it is kept in %s\n"+
			"deploys of this state are refused, since they would build the same objects again; "+
			"when the backend works, run `recover` for this target on this machine",
			began, filepath.Join(r.journalDir(), recovery.StateFile))
	}
	suspects := "it reported no object as started"
	if len(record.Suspects) > 0 {
		suspects = "these objects may exist or have changed without the state knowing:" + indent(record.Suspects)
	}
	return newError(CodeStateUnknown, "%s (the apply began at %s); %s\n"+
		"deploys of this state are refused; look at the real objects, import or delete what the state lacks, "+
		"and then run `recover` with discard for this target on this machine", record.Unknown, began, suspects)
}

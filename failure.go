package tfdeploy

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// failure explains why an engine command failed.
func (r *run) failure(ctx context.Context, outcome *engine.Outcome) *Error {
	consequence := "; nothing was applied"
	// Moves and imports start on no object, and outputs may leave no other trace than a failure to unlock.
	began := len(outcome.Planned) > 0 || len(outcome.Hooks) > 0 || outcome.MayHoldLock()
	if r.phase == PhaseApply && began || r.phase == PhaseOutputs {
		consequence = "; the state records what was done"
	} else if r.phase == PhaseRecover {
		consequence = "; the saved state is still kept, so run `recover` again when the cause is mended"
	}
	if outcome.Interrupts > 0 {
		return r.quote(r.interrupted(ctx, consequence), outcome, r.lockAdvice(outcome))
	}
	if lock := outcome.HeldLock(); lock != nil && !outcome.CreationCollided() {
		return r.locked(lock)
	}
	if e := r.providerFailure(outcome); e != nil {
		return e
	}
	e := newError(r.phase.failure(), "%s failed%s", r.phase, consequence)
	if outcome.Died() {
		e.Message = fmt.Sprintf("the engine died during %s (%s)%s", r.phase, outcome.Ending, consequence)
	} else if r.phase == PhasePrepare {
		e.Message = "the child modules or providers could not be installed" + consequence
	}
	// An engine that fails without a word had no room to write one.
	transient := outcome.Transient() || outcome.Died() || len(outcome.Errors) == 0
	e.Retryable = e.Retryable || transient && e.Code != CodeStateUnsaved
	return r.quote(e, outcome, strings.TrimSpace(r.causeAdvice(outcome)+"\n"+r.lockAdvice(outcome)))
}

// lockAdvice owns up to a lock that the engine may have left.
func (r *run) lockAdvice(outcome *engine.Outcome) string {
	if !outcome.MayHoldLock() || r.phase == PhaseInit || r.phase == PhasePrepare || r.call.purpose == toWatch {
		return ""
	}
	return "the state may have been left locked; if so, the next call gives the ID for `unlock`"
}

// interrupted says why the engine was stopped.
func (r *run) interrupted(ctx context.Context, consequence string) *Error {
	if ctx.Err() != nil {
		return stopped(ctx, fmt.Sprintf(" during %s%s", r.phase, consequence))
	}
	return newError(CodeTimeout, "the timeout of %s ran out during %s%s; try again, or raise timeout",
		cmp.Or(r.params.Timeout, defaultTimeout), r.phase, consequence)
}

func (r *run) locked(held *engine.Lock) *Error {
	lock := r.holder(held)
	if lock == nil {
		return newError(CodeStateLocked, "the state is locked by another run; nothing was applied\n"+
			"try again when that has ended, or raise lock_timeout")
	}
	e := newError(CodeStateLocked, "%s; nothing was applied\n"+
		"try again when that run has ended; if it is dead, release its lock with `unlock` and that ID", lock.describe())
	e.Lock = lock
	return e
}

// holder is nil unless the backend really names one.
func (r *run) holder(held *engine.Lock) *Lock {
	// PostgreSQL's lock dies with its holder's connection, and what it reports describes the caller.
	if held == nil || held.ID == "" || r.connection != nil && r.connection.config.Type == "pg" {
		return nil
	}
	clean := r.call.clean
	return &Lock{ID: clean(held.ID), Who: clean(held.Who), Operation: clean(held.Operation), Created: clean(held.Created)}
}

func (l *Lock) describe() string {
	if l.Who == "" {
		return "the state is locked with the lock ID " + l.ID
	}
	return fmt.Sprintf("the state is locked by %s (%s, since %s) with the lock ID %s", l.Who, l.Operation, l.Created, l.ID)
}

// causeAdvice says what to do where the engine cannot know, such as which directory keeps a provider from starting.
func (r *run) causeAdvice(outcome *engine.Outcome) string {
	switch c := r.call; {
	case outcome.LacksVariable():
		return "here a variable is set with var.NAME or secret_var.NAME, or in a target's vars"
	case len(outcome.Errors) == 0 && !outcome.Died():
		return fmt.Sprintf("the engine gave no reason; check that the work directory %s has room", c.workDir)
	case !outcome.CouldNotExecute():
		return ""
	case tree.NoExec(c.cacheDir):
		return fmt.Sprintf("the cache directory %s is mounted noexec, so no provider can run from it; choose another", c.cacheDir)
	case tree.NoExec(c.workDir):
		return fmt.Sprintf("the work directory %s is mounted noexec, so the artifact's scripts cannot run; choose another", c.workDir)
	case len(r.box().path(tempDir)) > longestSocketDir:
		return fmt.Sprintf("the path of the work directory %s is too long for the sockets of old providers; try a shorter one", c.workDir)
	}
	return ""
}

package tfdeploy

import (
	"context"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
)

// Unlock releases the lock that a dead run left on a target's state, and checks
// that it is gone. It leaves a lock with any other ID alone, and does nothing
// to a state that is not locked. Nothing else ever unlocks a state.
func (d *Deployer) Unlock(ctx context.Context, req Request, host, lockID string) error {
	c := d.newCall(req, toPreview)
	defer c.close()
	checkID := func(context.Context) error {
		var wrong mistakes
		if wrong.checkName("the lock's ID", lockID); strings.HasPrefix(lockID, "-") {
			wrong.Add("%q is not a lock's ID", lockID)
		}
		return wrong.err()
	}
	_, err := c.do(ctx, "unlock", c.validate, c.only(host), checkID, c.prepare, func(ctx context.Context) error {
		return c.each(ctx, c.runs, func(r *run, ctx context.Context) error { return r.unlock(ctx, lockID) })
	})
	return err
}

func (r *run) unlock(ctx context.Context, id string) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if exists, err := r.selectWorkspace(ctx, false); !exists {
		return err
	}
	r.enter(ctx, PhaseUnlock)
	if _, err := recovery.Peek(ctx, r.journalDir(), 0); err != nil {
		return r.journalError(ctx, err)
	}
	// Some servers release whatever lock there is, so the ID is compared here.
	held, err := r.probeLock(ctx)
	switch {
	case held == nil:
		return err
	case r.connection.config.Type == "pg":
		return newError(CodeStateLocked, "the state is still locked: a pg lock lasts as long as its holder's connection, "+
			"so that run is alive; stop it, or end its session in the database")
	case held.ID != "" && held.ID != id:
		e := r.locked(held)
		e.Message = "the lock was left alone, because its ID is not " + id + ": " + e.Message
		return e
	}
	outcome, err := r.attempt(ctx, engine.Command{Args: []string{"force-unlock", "-no-color", "-force", id}, Grace: r.call.grace})
	if err != nil {
		return err
	}
	// The engine may report success and do nothing. A new holder is none of our business.
	after, err := r.probeLock(ctx)
	if after == nil || after.ID != held.ID {
		return err
	}
	return r.quote(newError(CodeStateLocked, "the lock %s is still there after force-unlock", id), outcome,
		"release it with the backend's own tools; Terraform does not send the ID to an http backend, which some servers insist on")
}

// probeLock takes the lock and lets it go, with the cheapest command that does so and writes nothing.
func (r *run) probeLock(ctx context.Context) (*engine.Lock, error) {
	outcome, err := r.attempt(ctx, engine.Command{
		Args:  []string{"untaint", "-no-color", "-allow-missing", "-lock-timeout=0s", "tfdeploy_lock_probe.absent"},
		Grace: r.call.grace,
	})
	switch {
	case err != nil || outcome.ExitCode == 0:
		return nil, err
	case outcome.Interrupts == 0 && outcome.HeldLock() != nil:
		return outcome.HeldLock(), nil
	}
	return nil, r.failure(ctx, outcome)
}

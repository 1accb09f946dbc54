package durable

import (
	"cmp"
	"context"
	"slices"
)

// RollbackOptions adjust a rollback.
type RollbackOptions struct {
	// ID is the new release's. It defaults to the undone one's and "-rollback".
	ID string
	// MaxDestroy, if set, replaces the earlier release's. Going back often destroys what was added since.
	MaxDestroy *int
	// By says who rolls back, for the record.
	By string
}

// Rollback undoes a release that has succeeded or failed, by submitting again
// the one that was in service before it: the same bytes, parameters, rollout and
// approvals. The guard applies as usual.
func (c *Client) Rollback(ctx context.Context, id string, opts RollbackOptions) (_ *Status, err error) {
	defer classify(ctx, &err)
	db := c.database(ctx)
	newID := cmp.Or(opts.ID, id+"-rollback")
	undone, err := db.latest(id)
	switch {
	case err != nil:
		return nil, err
	case !validName.MatchString(newID):
		return nil, invalid("the rollback's ID is %q, but must be %s", newID, nameRule)
	case opts.MaxDestroy != nil && *opts.MaxDestroy < 0:
		return nil, invalid("max_destroy is %d, but must be 0 or more", *opts.MaxDestroy)
	case !finished(undone.row):
		return nil, invalid("release %q has not finished; reject it or let it end, and then roll back", id)
	}
	line := lineOf(undone.Release.Request)
	earlier, _, err := db.inService(line, olderThan(undone.row))
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		return nil, invalid("no release of %s was in service before %q, so there is nothing to roll back to", line, id)
	}
	current, _, err := db.inService(line)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]string{id, newID, earlier.Release.ID}, current.Release.ID) {
		return nil, invalid("release %q has replaced %q since; roll back that one, or submit the version that you want", current.Release.ID, id)
	}
	rec := record{Release: earlier.Release, Attempt: 1, RollbackOf: id}
	rec.Release.ID, rec.Release.By = newID, opts.By
	if opts.MaxDestroy != nil {
		rec.Release.Request.Params.MaxDestroy = *opts.MaxDestroy
	}
	if rec.Fingerprint, err = fingerprintOf(rec.Release); err != nil {
		return nil, err
	}
	return db.start(rec)
}

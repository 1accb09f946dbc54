package durable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
)

const defaultHistoryLimit = 20

// A Line is the releases that replace one another: those of one artifact's name in one place.
type Line struct {
	Application string `json:"application"`
	Environment string `json:"environment"`
	Tenant      string `json:"tenant,omitempty"`
	Artifact    string `json:"artifact"`
}

func lineOf(req tfdeploy.Request) Line {
	return Line{Application: req.Application, Environment: req.Environment, Tenant: req.Tenant, Artifact: req.Artifact.Name}
}

// String names the line in a message.
func (l Line) String() string {
	text := fmt.Sprintf("%q of %q in %q", l.Artifact, l.Application, l.Environment)
	if l.Tenant != "" {
		text += fmt.Sprintf(" for %q", l.Tenant)
	}
	return text
}

// attributes label a release's workflow, so that it can be found without reading its request.
func (l Line) attributes() map[string]any {
	return map[string]any{"application": l.Application, "environment": l.Environment, "tenant": l.Tenant, "artifact": l.Artifact}
}

func lineAt(row dbos.WorkflowStatus) Line {
	text := func(key string) string { return fmt.Sprint(row.Attributes[key]) }
	return Line{Application: text("application"), Environment: text("environment"), Tenant: text("tenant"), Artifact: text("artifact")}
}

// covers reports whether other has every field that l sets.
func (l Line) covers(other Line) bool {
	return other == Line{
		cmp.Or(l.Application, other.Application), cmp.Or(l.Environment, other.Environment),
		cmp.Or(l.Tenant, other.Tenant), cmp.Or(l.Artifact, other.Artifact),
	}
}

// HistoryOptions narrow a history.
type HistoryOptions struct {
	// Line's empty fields match anything.
	Line Line
	// Limit defaults to 20.
	Limit int
}

// History lists attempts at releases, the newest first.
func (c *Client) History(ctx context.Context, opts HistoryOptions) ([]*Status, error) {
	if opts.Limit < 0 {
		return nil, invalid("the history's limit is %d, but must be 1 or more", opts.Limit)
	}
	db := c.database(ctx)
	// SQLite cannot filter by attributes.
	rows, err := db.list(dbos.WithFilterName(releaseWorkflow), dbos.WithFilterSortDesc())
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(row dbos.WorkflowStatus) bool { return !opts.Line.covers(lineAt(row)) })
	history := make([]*Status, min(len(rows), cmp.Or(opts.Limit, defaultHistoryLimit)))
	for i := range history {
		if _, history[i], err = db.read(rows[i]); err != nil {
			return nil, err
		}
	}
	return history, nil
}

func (db database) read(row dbos.WorkflowStatus) (*attempt, *Status, error) {
	at, err := db.attempt(row.ID)
	if err != nil {
		return nil, nil, err
	}
	if at == nil {
		return nil, nil, fmt.Errorf("workflow %s was deleted while it was read", row.ID)
	}
	s, err := db.status(at)
	return at, s, err
}

// InService returns the line's release that succeeded last, or nil if none has.
func (c *Client) InService(ctx context.Context, line Line) (*Status, error) {
	_, s, err := c.database(ctx).inService(line, time.Time{})
	return s, err
}

// inService returns the release that was in service just before a time, or for zero is now.
func (db database) inService(line Line, before time.Time) (*attempt, *Status, error) {
	rows, err := db.list(dbos.WithFilterName(releaseWorkflow), dbos.WithFilterStatus(dbos.WorkflowStatusSuccess))
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(rows, func(a, b dbos.WorkflowStatus) int { return b.CompletedAt.Compare(a.CompletedAt) })
	for _, row := range rows {
		if lineAt(row) != line || !before.IsZero() && !row.CompletedAt.Before(before) {
			continue
		}
		if at, s, err := db.read(row); err != nil || s.State == StateSucceeded {
			return at, s, err
		}
	}
	return nil, nil, nil
}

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
func (c *Client) Rollback(ctx context.Context, id string, opts RollbackOptions) (*Status, error) {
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
	earlier, _, err := db.inService(line, undone.row.CompletedAt)
	if err != nil {
		return nil, err
	}
	if earlier == nil {
		return nil, invalid("no release of %s was in service before %q, so there is nothing to roll back to", line, id)
	}
	current, _, err := db.inService(line, time.Time{})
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

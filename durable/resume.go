package durable

import (
	"context"
	"slices"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"golang.org/x/sync/errgroup"
)

// ResumeOptions adjust the new attempt at a release that failed.
type ResumeOptions struct {
	// LostWorkers will never come back, and someone has looked for the objects
	// that they built and did not record. Their blocks on this release's states are
	// dropped, with a warning. A worker that answers is not lost.
	LostWorkers []string
	// By says who resumes, for the record.
	By string
}

// Resume gets a release going again.
//
// One that has not finished is taken away from the workers that no longer
// answer. An apply that such a worker had started is not repeated, for it may
// have built objects that no state records: its target fails with state_unknown.
//
// One that failed gets a new attempt, from the first stage, with the same bytes,
// unless a newer release of its line has succeeded or is under way on its targets.
func (c *Client) Resume(ctx context.Context, id string, opts ResumeOptions) (_ *Status, err error) {
	defer classify(ctx, &err)
	db := c.database(ctx)
	at, err := db.latest(id)
	if err != nil {
		return nil, err
	}
	s, err := db.status(at)
	switch {
	case err != nil || s.State == StateSucceeded:
		return s, err
	case s.State != StateFailed && len(opts.LostWorkers) > 0:
		return nil, invalid("release %q is %s; resume it without naming a lost worker first, to learn which targets are in doubt", id, s.State)
	}
	if err := db.relieveSilentWorkers(at); err != nil {
		return nil, err
	}
	if s.State != StateFailed {
		return c.Status(ctx, id)
	}
	if newer, err := db.rival(at, func(s *Status) bool { return s.State != StateFailed }, newerThan(at.row)); err != nil {
		return nil, err
	} else if newer != "" {
		return nil, superseded("the newer release %q has taken the place of %q, which was not resumed", newer, id)
	}
	next := at.record
	next.Attempt, next.LostWorkers, next.Release.By = at.Attempt+1, opts.LostWorkers, opts.By
	return db.start(next)
}

// lacks reports whether a workflow is no part of the attempt. The ID of each part holds the attempt's.
func (at *attempt) lacks(row dbos.WorkflowStatus) bool {
	return !strings.Contains(row.ID+"/", at.row.ID+"/")
}

func (db database) relieveSilentWorkers(at *attempt) error {
	held, err := db.held()
	if err != nil {
		return err
	}
	var workers errgroup.Group
	for worker, rows := range held {
		if rows = slices.DeleteFunc(rows, at.lacks); len(rows) == 0 {
			continue
		}
		workers.Go(func() error {
			if alive, err := db.alive(worker, answerTimeout); alive || err != nil {
				return err
			}
			return db.relieve(rows)
		})
	}
	return workers.Wait()
}

// held lists, by worker, the workflows that no other worker will pick up.
func (db database) held() (map[string][]dbos.WorkflowStatus, error) {
	rows, err := db.list(dbos.WithFilterName(releaseWorkflow, turnWorkflow, claimWorkflow, runWorkflow), dbos.WithFilterStatus(unfinished...))
	held := map[string][]dbos.WorkflowStatus{}
	for _, row := range rows {
		if row.Name == runWorkflow || row.Status == dbos.WorkflowStatusPending {
			held[workerOf(row)] = append(held[workerOf(row)], row)
		}
	}
	return held, err
}

// relieve takes workflows from their worker. A run is bound to it, so that is
// canceled, and its turn decides what follows.
func (db database) relieve(rows []dbos.WorkflowStatus) error {
	for _, row := range rows {
		var err error
		if row.Name == runWorkflow {
			err = dbos.CancelWorkflow(db.ctx, row.ID)
		} else {
			_, err = dbos.ResumeWorkflow[struct{}](db.ctx, row.ID, dbos.WithResumeQueue(row.QueueName))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

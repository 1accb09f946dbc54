package durable

import (
	"fmt"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// claim is the workflow that moves a job to this worker's queue. A worker runs
// one claim at a time, and this one ends only when there is room for another.
func (w *worker) claim(flow dbos.Context, c claim) (struct{}, error) {
	if c.Skippable {
		if failed, err := step(flow, "failure", func() (bool, error) { return w.db.exists(failureID(c.Job.Attempt)) }); failed || err != nil {
			return struct{}{}, err
		}
	}
	if err := enqueue(flow, w.queue(), runWorkflow, c.RunID, c.Job, dbos.WithEnqueueQueuePartitionKey(workPartition)); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, poll(w.db.ctx, func() (bool, error) {
		rows, err := w.db.list(dbos.WithFilterQueueName(w.queue()), dbos.WithFilterName(runWorkflow), dbos.WithFilterStatus(unfinished...))
		return len(rows) < w.Concurrency, err
	})
}

// noteFailure calls off those of an attempt's applies that still wait for a worker.
func noteFailure(flow dbos.Context, attempt string) error {
	return enqueue(flow, releaseQueue, noteWorkflow, failureID(attempt), Decision{})
}

// awaitClaimed is awaitRun for a run that a claim has yet to start.
func (db database) awaitClaimed(claimID, runID string) (*outcome, error) {
	if _, err := db.firstFinished(claimID, runID); err != nil {
		return nil, err
	}
	if started, err := db.exists(runID); err != nil {
		return nil, err
	} else if started {
		return db.awaitRun(runID)
	}
	row, err := db.find(claimID)
	if err != nil {
		return nil, err
	}
	if row.Status != dbos.WorkflowStatusSuccess {
		return nil, fmt.Errorf("workflow %s ended as %s without starting its run", claimID, row.Status)
	}
	return &outcome{Skipped: true}, nil
}

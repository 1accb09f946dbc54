package durable

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

const (
	// answerTimeout is how long a live worker may take to notice a ping.
	answerTimeout = 5 * time.Second
	stepRetries   = 8
)

var unfinished = []dbos.WorkflowStatusType{dbos.WorkflowStatusEnqueued, dbos.WorkflowStatusPending}

// database reads and writes DBOS's records directly. Its context is never a
// workflow's, so nothing that it does is a step.
type database struct{ ctx dbos.Context }

func (db database) list(opts ...dbos.ListWorkflowsOption) ([]dbos.WorkflowStatus, error) {
	bare := []dbos.ListWorkflowsOption{dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false)}
	return dbos.ListWorkflows(db.ctx, append(bare, opts...)...)
}

// load returns a workflow with its input and output, or nil if there is none.
func (db database) load(id string) (*dbos.WorkflowStatus, error) {
	rows, err := db.list(dbos.WithFilterWorkflowIDs(id), dbos.WithFilterLoadInput(true), dbos.WithFilterLoadOutput(true))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// find returns a workflow that must exist, without its input and output unless opts ask for them.
func (db database) find(id string, opts ...dbos.ListWorkflowsOption) (dbos.WorkflowStatus, error) {
	rows, err := db.list(append(opts, dbos.WithFilterWorkflowIDs(id))...)
	if len(rows) == 0 {
		return dbos.WorkflowStatus{}, cmp.Or(err, fmt.Errorf("workflow %s was deleted", id))
	}
	return rows[0], nil
}

func (db database) exists(id string) (bool, error) {
	rows, err := db.list(dbos.WithFilterWorkflowIDs(id))
	return len(rows) > 0, err
}

// loadJob reads a turn or a run.
func (db database) loadJob(id string) (dbos.WorkflowStatus, job, error) {
	row, err := db.find(id, dbos.WithFilterLoadInput(true), dbos.WithFilterLoadOutput(true))
	if err != nil {
		return row, job{}, err
	}
	j, err := decode[job](row.Input)
	return row, j, err
}

// outcomes are those of the turns or runs that opts select, as far as they have ended.
func (db database) outcomes(opts ...dbos.ListWorkflowsOption) ([]outcome, error) {
	rows, err := db.list(append(opts, dbos.WithFilterStatus(dbos.WorkflowStatusSuccess), dbos.WithFilterLoadOutput(true))...)
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(rows))
	for i, row := range rows {
		if outcomes[i], err = decode[outcome](row.Output); err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// decode reads an input or output as DBOS lists it.
func decode[T any](listed any) (value T, err error) {
	text, ok := listed.(string)
	if !ok {
		return value, errors.New("a record is missing, or was not written by DBOS's default serializer")
	}
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}

func finished(row dbos.WorkflowStatus) bool { return !slices.Contains(unfinished, row.Status) }

func workerOf(row dbos.WorkflowStatus) string {
	if name, ok := strings.CutPrefix(row.QueueName, workerQueuePrefix); ok {
		return name
	}
	return row.ExecutorID
}

// poll asks done, ever more slowly, until it says so. DBOS's own handles wait
// for a single workflow, and go on waiting through a shutdown.
func poll(ctx context.Context, done func() (bool, error)) error {
	for start := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(50*time.Millisecond+time.Since(start)/10, time.Second)):
		}
	}
}

// firstFinished waits until one of the workflows has finished, and returns its ID.
func (db database) firstFinished(ids ...string) (id string, err error) {
	err = poll(db.ctx, func() (bool, error) {
		rows, err := db.list(dbos.WithFilterWorkflowIDs(ids...))
		i := slices.IndexFunc(rows, finished)
		if i >= 0 {
			id = rows[i].ID
		}
		return i >= 0, err
	})
	return id, err
}

// alive reports whether a worker answers on its queue.
func (db database) alive(worker string, patience time.Duration) (answered bool, err error) {
	id := "tfdeploy/ping/" + rand.Text()
	err = enqueue(db.ctx, workerQueuePrefix+worker, noteWorkflow, id, Decision{}, dbos.WithEnqueueQueuePartitionKey(pingPartition))
	if err != nil {
		return false, err
	}
	// Only the pauses count, since a slow database or machine holds the worker up too.
	const pause = 50 * time.Millisecond
	for ; patience > 0 && !answered && err == nil; patience -= pause {
		time.Sleep(pause)
		var row dbos.WorkflowStatus
		row, err = db.find(id)
		answered = err == nil && finished(row)
	}
	return answered, errors.Join(err, dbos.DeleteWorkflows(db.ctx, []string{id}))
}

// step records what do returns, so that a replay gets the same. It has retries for
// the few calls that DBOS does not repeat itself while the database is away.
func step[T any](ctx dbos.Context, name string, do func() (T, error)) (T, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (T, error) { return do() }, dbos.WithStepName(name), dbos.WithStepMaxRetries(stepRetries))
}

// enqueue starts a workflow under a known ID. Starting it again changes nothing.
func enqueue[T any](ctx dbos.Context, queue, workflow, id string, input T, opts ...dbos.EnqueueOption) error {
	_, err := dbos.Enqueue[struct{}](ctx, queue, workflow, input, append(opts, dbos.WithEnqueueWorkflowID(id))...)
	return err
}

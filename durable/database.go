package durable

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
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
	deadline := time.Now().Add(patience)
	err = poll(db.ctx, func() (bool, error) {
		late := time.Now().After(deadline)
		rows, err := db.list(dbos.WithFilterWorkflowIDs(id))
		answered = slices.ContainsFunc(rows, finished)
		return answered || late, err
	})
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

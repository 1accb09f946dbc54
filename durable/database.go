package durable

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // For sqlite: URLs.

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

const (
	connectTimeout = time.Minute
	// stopTimeout never ends a shutdown: the deployer's grace period bounds it.
	stopTimeout = 24 * time.Hour
	// answerTimeout is how long a live worker may take to notice a question.
	answerTimeout = 5 * time.Second
)

var unfinished = []dbos.WorkflowStatusType{dbos.WorkflowStatusEnqueued, dbos.WorkflowStatusPending}

// database reads and writes DBOS's records directly. Its context is never a
// workflow's, so nothing that it does is a step.
type database struct{ ctx dbos.Context }

// connect opens a database, and creates its tables if they are missing.
func connect(ctx context.Context, address, worker string, logger *slog.Logger) (dbos.Context, error) {
	// The parser's own error would repeat a password.
	if u, err := url.Parse(address); err != nil || !slices.Contains([]string{"sqlite", "postgres", "postgresql"}, u.Scheme) {
		return nil, invalid("the database must be sqlite:PATH or a postgres:// URL, with special characters percent-encoded")
	}
	// DBOS cancels its workflows for good when its context ends, so ctx only covers connecting.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	runtime, err := dbos.NewContext(lasting, dbos.Config{
		AppName: applicationName, ApplicationVersion: applicationVersion, ExecutorID: worker,
		DatabaseURL: address, SystemDBStartupTimeout: connectTimeout, Logger: logger,
	})
	if err != nil {
		var secrets redact.Redactor
		secrets.Add(append(backend.CredentialsIn(address), address)...)
		return nil, fmt.Errorf("cannot open the database: %s", secrets.Text(err.Error()))
	}
	return runtime, nil
}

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

// until polls, ever more slowly, until done says so. DBOS's own handles wait
// for a single workflow, and go on waiting through a shutdown.
func (db database) until(done func() (bool, error)) error {
	for start := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-db.ctx.Done():
			return db.ctx.Err()
		case <-time.After(min(50*time.Millisecond+time.Since(start)/10, time.Second)):
		}
	}
}

// firstFinished waits until one of the workflows has finished, and returns its ID.
func (db database) firstFinished(ids ...string) (id string, err error) {
	err = db.until(func() (bool, error) {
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
	err = db.until(func() (bool, error) {
		late := time.Now().After(deadline)
		rows, err := db.list(dbos.WithFilterWorkflowIDs(id))
		answered = slices.ContainsFunc(rows, finished)
		return answered || late, err
	})
	return answered, errors.Join(err, dbos.DeleteWorkflows(db.ctx, []string{id}))
}

// step records what do returns, so that a replay gets the same.
func step[T any](ctx dbos.Context, name string, do func() (T, error)) (T, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (T, error) { return do() }, dbos.WithStepName(name))
}

// enqueue starts a workflow under a known ID. Starting it again changes nothing.
func enqueue[T any](ctx dbos.Context, queue, workflow, id string, input T, opts ...dbos.EnqueueOption) error {
	_, err := dbos.Enqueue[struct{}](ctx, queue, workflow, input, append(opts, dbos.WithEnqueueWorkflowID(id))...)
	return err
}

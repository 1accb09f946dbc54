package durable

import (
	"fmt"
	"slices"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
)

// WarningLostWorker says that a state was used although a lost worker blocked it.
const WarningLostWorker tfdeploy.WarningCode = "lost_worker"

// turn is the workflow that holds a job's state, while it sees that no newer release
// has deployed the state and no worker blocks it, and has a worker run the job.
func (w *worker) turn(flow dbos.Context, j job) (outcome, error) {
	id, err := dbos.GetWorkflowID(flow)
	if err != nil {
		return outcome{}, err
	}
	runID := statePrefix(j.State) + id
	var warnings []tfdeploy.Warning
	if j.Op != opIdentify {
		if newer, err := step(flow, "successor", func() (string, error) { return w.db.successor(j) }); err != nil {
			return outcome{}, err
		} else if newer != "" {
			return j.failure(superseded("the newer release %q has deployed this target, so it was left alone", newer), CodeSuperseded), nil
		}
		verdict, err := w.lift(flow, runID+"/inspect", j)
		if err != nil || verdict.failed() {
			return verdict, err
		}
		j.Block, warnings = nil, verdict.Result.Warnings
	}
	// A run that is taken from its worker before it can have changed anything goes to another.
	for n := 1; ; n++ {
		c := claim{RunID: fmt.Sprintf("%s/run/%d", runID, n), Job: j, Skippable: j.Op == opApply && n == 1}
		claimID := fmt.Sprintf("%s/claim/%d", id, n)
		if err := enqueue(flow, claimQueue, claimWorkflow, claimID, c); err != nil {
			return outcome{}, err
		}
		o, err := step(flow, "outcome", func() (*outcome, error) { return w.db.awaitClaimed(claimID, c.RunID) })
		if err != nil {
			return outcome{}, err
		}
		if o != nil {
			o.Result.Warnings = append(o.Result.Warnings, warnings...)
			return *o, nil
		}
	}
}

// lift asks the worker that blocks the job's state, if one does, whether it
// still must. The outcome has failed unless the job may run.
func (w *worker) lift(flow dbos.Context, runID string, j job) (outcome, error) {
	recorded, err := step(flow, "block", func() (*block, error) { return w.db.blockOn(j.State) })
	if recorded != nil {
		j.Block = recorded
	}
	if err != nil || j.Block == nil {
		return outcome{}, err
	}
	worker := j.Block.Worker
	alive, err := step(flow, "alive", func() (bool, error) { return w.db.alive(worker, answerTimeout) })
	if err != nil {
		return outcome{}, err
	}
	if !alive {
		return j.unanswered(), nil
	}
	j.Op = opInspect
	if err := enqueue(flow, workerQueuePrefix+worker, runWorkflow, runID, j, dbos.WithEnqueueQueuePartitionKey(workPartition)); err != nil {
		return outcome{}, err
	}
	verdict, err := step(flow, "verdict", func() (*outcome, error) { return w.db.awaitRun(runID) })
	if err != nil {
		return outcome{}, err
	}
	return *verdict, nil
}

// unanswered is the verdict on a block whose worker is silent.
func (j job) unanswered() outcome {
	if slices.Contains(j.LostWorkers, j.Block.Worker) {
		return outcome{Result: tfdeploy.Result{Warnings: []tfdeploy.Warning{{
			Code: WarningLostWorker, Target: j.Request.Targets[0].Host,
			Message: fmt.Sprintf("worker %q was given up as lost; objects that it built and did not record may now exist twice", j.Block.Worker),
		}}}}
	}
	cause := *j.Block.Cause
	cause.Target = ""
	cause.Message += fmt.Sprintf("\nworker %[1]q does not answer, so the state stays blocked: start it again with its directories, and resume the release; "+
		"if it is gone for good, import or delete what it built, and resume with --lost-worker %[1]s", j.Block.Worker)
	o := j.failure(&cause, cause.Code)
	o.Block = j.Block
	return o
}

// blockOn returns the block that a state's last run left, if any.
func (db database) blockOn(state string) (*block, error) {
	rows, err := db.list(dbos.WithFilterWorkflowIDPrefix(statePrefix(state)), dbos.WithFilterSortDesc(), dbos.WithFilterLimit(1))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	// It still runs only if someone canceled its turn.
	o, err := db.awaitRun(rows[0].ID)
	if o == nil {
		return nil, err
	}
	return o.Block, nil
}

// awaitRun returns a run's outcome, or nil if it was canceled and can safely start anywhere else.
func (db database) awaitRun(id string) (*outcome, error) {
	if _, err := db.firstFinished(id); err != nil {
		return nil, err
	}
	row, j, err := db.loadJob(id)
	switch {
	case err != nil:
		return nil, err
	case row.Status == dbos.WorkflowStatusSuccess:
		return decode[*outcome](row.Output)
	case j.Op == opApply && row.Attempts > 0:
		j.Block = cutShort(workerOf(row))
		fallthrough
	case j.Op == opInspect:
		j.LostWorkers = nil
		return new(j.unanswered()), nil
	case row.Status != dbos.WorkflowStatusCancelled:
		return new(j.failure(abandoned(row), tfdeploy.CodeCanceled)), nil
	}
	return nil, nil
}

func cutShort(worker string) *block {
	return &block{Worker: worker, Cause: &tfdeploy.Error{
		Code: tfdeploy.CodeStateUnknown, Phase: tfdeploy.PhaseApply,
		Message: fmt.Sprintf("worker %q stopped during an apply, so objects may exist that no state records", worker),
	}}
}

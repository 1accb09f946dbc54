package durable

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
)

const maxBackoff = 5 * time.Minute

// A try is one step of a run.
type try struct {
	Outcome outcome `json:"outcome"`
	Sealed  []byte  `json:"sealed,omitempty"`
	// Retry is the wait before the next try, or zero if this is the last.
	Retry time.Duration `json:"retry,omitempty"`
}

// run is the workflow that calls the deployer. Its retries stay on this worker,
// whose directories know what the tries before left behind.
func (w *worker) run(flow dbos.Context, j job) (outcome, error) {
	id, err := dbos.GetWorkflowID(flow)
	if err != nil {
		return outcome{}, err
	}
	row, err := w.db.find(id)
	if err != nil {
		return outcome{}, err
	}
	// After a kill, this worker must be asked about the state until one of its tries gets through.
	doubt := j.Op == opApply && row.Attempts > 1
	var last try
	defer func() {
		if w.db.ctx.Err() != nil && !doubt && (last.Outcome.Block == nil || j.Op != opApply) {
			w.unstart(id)
		}
	}()
	var applyErrors []*tfdeploy.Error
	for n := 1; ; n++ {
		t, err := step(flow, "try", func() (try, error) {
			last = w.try(flow, id, j, n)
			return last, nil
		})
		if err != nil {
			return outcome{}, err
		}
		if t.Retry == 0 {
			if j.Op == opApply && t.Outcome.failed() {
				// The release would learn of it only after this slot had gone to the next apply.
				err = noteFailure(flow, j.Attempt)
			}
			return w.conclude(t.Outcome, doubt, applyErrors), err
		}
		if t.Outcome.has(tfdeploy.CodeApplyFailed) {
			applyErrors = t.Outcome.Result.Errors
		}
		if _, err := dbos.Sleep(flow, t.Retry); err != nil {
			return outcome{}, err
		}
	}
}

// unstart marks a run that a shutdown stopped cleanly, so that any worker may
// take it: resuming sets its count of attempts back to none.
func (w *worker) unstart(id string) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	if _, err := dbos.ResumeWorkflow[outcome](dbos.From(w.db.ctx, ctx), id, dbos.WithResumeQueue(w.queue())); err != nil {
		w.Logger.Warn("an interrupted run stays with this worker", "run", id, "error", err)
	}
}

func (w *worker) conclude(o outcome, doubt bool, applyErrors []*tfdeploy.Error) outcome {
	if !o.failed() {
		return o
	}
	if doubt && o.Block == nil && !planned(o.Result) {
		o.Block = cutShort(w.name)
	}
	if doubt && o.has(tfdeploy.CodePlanStale) {
		stale := o.Result.Errors[0]
		stale.Message = fmt.Sprintf("worker %q was killed while it applied the approved plan, so part of that may be built; the next try said:\n%s",
			w.name, stale.Message)
	}
	// The guard refuses to replace what a failed apply tainted, which would hide that it failed, and why.
	if len(applyErrors) > 0 && !o.has(tfdeploy.CodeApplyFailed) {
		o.Result.Errors = slices.Concat(applyErrors, o.Result.Errors)
		o.Result.Targets[0].Status = tfdeploy.StatusFailed
	}
	return o
}

// planned reports whether a call got as far as the guard, which it does not on a blocked state.
func planned(result tfdeploy.Result) bool {
	return len(result.Errors) == 0 ||
		slices.ContainsFunc(result.Targets, func(t tfdeploy.TargetResult) bool { return t.Status == tfdeploy.StatusRefused })
}

func (w *worker) try(ctx context.Context, id string, j job, n int) try {
	log := w.Logger.With("run", id, "operation", j.Op, "target", j.Request.Targets[0].Host, "try", n)
	log.Info("started")
	t := w.call(ctx, id, j)
	o := &t.Outcome
	for _, e := range o.Result.Errors {
		if e.Code == tfdeploy.CodeStateUnsaved || e.Code == tfdeploy.CodeStateUnknown {
			o.Block = w.blocking(e)
			*e = *o.Block.Cause
		}
	}
	if !o.failed() {
		log.Info("finished")
		return t
	}
	if o.Block == nil {
		o.Block = j.Block // An inspection that fails lifts nothing.
	}
	// A failed apply has changed the state, so its sealed plan can only be stale.
	spent := j.Plan != nil && o.has(tfdeploy.CodeApplyFailed)
	if n < w.Tries && tfdeploy.Retryable(o.Result.Err()) && !spent {
		t.Retry = min(w.Backoff<<min(n-1, 16), maxBackoff)
	}
	log.Warn("failed", "error", o.Result.Err(), "retry", t.Retry)
	return t
}

func (w *worker) blocking(cause *tfdeploy.Error) *block {
	named := *cause
	named.Message += fmt.Sprintf("\nthe state is blocked on every worker until it is recovered on worker %q; then resume the release", w.name)
	return &block{Worker: w.name, Cause: &named}
}

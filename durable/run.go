package durable

import (
	"bytes"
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
	rows, err := w.db.list(dbos.WithFilterWorkflowIDs(id))
	if err != nil {
		return outcome{}, err
	}
	// After a kill, this worker must be asked about the state until one of its tries gets through.
	doubt := j.Op == opApply && len(rows) == 1 && rows[0].Attempts > 1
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
			return w.conclude(t.Outcome, doubt, applyErrors), nil
		}
		if has(t.Outcome, tfdeploy.CodeApplyFailed) {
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
	// The guard refuses to replace what a failed apply tainted, which would hide why that failed.
	if !has(o, tfdeploy.CodeApplyFailed) {
		o.Result.Errors = slices.Concat(applyErrors, o.Result.Errors)
	}
	if doubt && o.Block == nil && !planned(o.Result) {
		o.Block = cutShort(w.name)
	}
	return o
}

// planned reports whether a call got as far as the guard, which it does not on a blocked state.
func planned(result tfdeploy.Result) bool {
	return len(result.Errors) == 0 ||
		slices.ContainsFunc(result.Targets, func(t tfdeploy.TargetResult) bool { return t.Status == tfdeploy.StatusRefused })
}

func has(o outcome, code tfdeploy.Code) bool {
	return slices.ContainsFunc(o.Result.Errors, func(e *tfdeploy.Error) bool { return e.Code == code })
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
	spent := j.Plan != nil && has(*o, tfdeploy.CodeApplyFailed)
	if n < w.Tries && tfdeploy.Retryable(o.Result.Err()) && !spent {
		t.Retry = min(w.Backoff<<min(n-1, 16), maxBackoff)
	}
	log.Warn("failed", "error", o.Result.Err(), "retry", t.Retry)
	return t
}

func (w *worker) blocking(cause *tfdeploy.Error) *block {
	named := *cause
	named.Message += fmt.Sprintf("\nthe state is blocked on every worker until it is recovered on worker %q", w.name)
	return &block{Worker: w.name, Cause: &named}
}

// call does a job once.
func (w *worker) call(ctx context.Context, id string, j job) try {
	deployer, err := w.deployerFor(j)
	if err != nil {
		return try{Outcome: j.failure(err, tfdeploy.CodeSecretUnavailable)}
	}
	var result *tfdeploy.Result // It holds the call's errors.
	switch {
	case j.Op == opIdentify:
		return try{Outcome: w.states(ctx, deployer, j)}
	case j.Op == opInspect:
		// States would not wait for the engine of a killed worker, which may yet fail to save.
		if result, _ = deployer.DryRun(ctx, j.Request); planned(*result) {
			return try{}
		}
	case j.Op == opSeal:
		return w.seal(ctx, deployer, id, j)
	case j.Plan != nil:
		return try{Outcome: w.open(ctx, deployer, j)}
	case j.Op == opCheck:
		result, _ = deployer.DryRun(ctx, j.Request)
	default:
		result, _ = deployer.Deploy(ctx, j.Request)
	}
	return try{Outcome: outcome{Result: *result}}
}

func (w *worker) deployerFor(j job) (*tfdeploy.Deployer, error) {
	if w.Key == nil && (j.Op == opSeal || j.Plan != nil && j.Op != opInspect) {
		return nil, invalid("worker %q has no key for sealed plans; start every worker with the same one, and resume the release", w.name)
	}
	if w.Secrets == nil {
		return w.Deployer, nil
	}
	resolver, err := w.Secrets(j.Secrets)
	if err != nil {
		return nil, err
	}
	return w.Deployer.With(tfdeploy.WithSecrets(resolver))
}

func (w *worker) states(ctx context.Context, deployer *tfdeploy.Deployer, j job) outcome {
	found, err := deployer.States(ctx, j.Request)
	if err != nil {
		return j.failure(err, tfdeploy.CodeInitFailed)
	}
	var o outcome
	for _, s := range found {
		known := state{Host: s.Host, ID: s.ID}
		if s.Blocked != nil {
			known.Block = w.blocking(s.Blocked)
		}
		o.States = append(o.States, known)
	}
	return o
}

func (w *worker) seal(ctx context.Context, deployer *tfdeploy.Deployer, id string, j job) try {
	plan, err := deployer.Plan(ctx, j.Request)
	if err != nil {
		return try{Outcome: outcome{Result: *plan.Result()}}
	}
	defer plan.Close()
	var sealed bytes.Buffer
	digest, err := plan.Seal(&sealed, *w.Key)
	if err != nil {
		return try{Outcome: j.failure(err, tfdeploy.CodePlanFailed)}
	}
	return try{Outcome: outcome{Result: *plan.Result(), Plan: &sealedPlan{RunID: id, Digest: digest}}, Sealed: sealed.Bytes()}
}

// open checks an approved plan, and for opApply applies it.
func (w *worker) open(ctx context.Context, deployer *tfdeploy.Deployer, j job) outcome {
	sealed, err := w.db.sealedBy(j.Plan.RunID)
	if err != nil {
		return j.failure(err, tfdeploy.CodePlanMismatch)
	}
	plan, err := deployer.Open(ctx, j.Request, bytes.NewReader(sealed), *w.Key, j.Plan.Digest)
	if err != nil {
		return outcome{Result: *plan.Result()}
	}
	defer plan.Close()
	result := plan.Result()
	if j.Op == opApply {
		result, _ = deployer.Apply(ctx, plan)
	}
	return outcome{Result: *result}
}

func (db database) sealedBy(runID string) ([]byte, error) {
	steps, err := dbos.GetWorkflowSteps(db.ctx, runID, dbos.WithStepsLoadOutput(true))
	if err != nil {
		return nil, err
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("the sealed plan was deleted with workflow %s; submit the release again", runID)
	}
	t, err := decode[try](steps[len(steps)-1].Output)
	return t.Sealed, err
}

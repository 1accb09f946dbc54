package durable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/probe"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// A conductor is one execution of a release's workflow. It is the clock, gate
// and approver of an ordinary rollout, and records all that they learn.
type conductor struct {
	*worker
	record
	flow dbos.Context

	// ctx ends when a DBOS call fails, as at a shutdown. That stops the rollout
	// without being mistaken for a red gate or a no.
	ctx   context.Context
	abort context.CancelCauseFunc

	progress progress
	deadline time.Time // of the approval that the rollout has announced
	targets  map[string]*job
	turns    int
	outcomes []outcome
}

// release is the workflow of one attempt.
func (w *worker) release(flow dbos.Context, rec record) (tfdeploy.Result, error) {
	if err := rec.checkFormat(); err != nil {
		return tfdeploy.Result{}, err
	}
	c := &conductor{worker: w, record: rec, flow: flow}
	c.ctx, c.abort = context.WithCancelCause(flow)
	defer c.abort(nil)
	failure := c.rollOut()
	if c.ctx.Err() != nil {
		return tfdeploy.Result{}, context.Cause(c.ctx)
	}
	return c.result(failure), nil
}

// errTargets stops a rollout whose errors are in its outcomes. It is itself
// reported only if a failure called off other applies, and then was mended by a handover.
var errTargets error = &tfdeploy.Error{Code: tfdeploy.CodeCanceled, Message: "targets were skipped while a worker stopped", Retryable: true}

func (c *conductor) rollOut() error {
	opts := []rollout.Option{rollout.WithClock(c), rollout.WithApprover(c), rollout.WithEvents(c.announce)}
	// A gate adds steps, so a replay must have one if the first execution did.
	if remember(c, "gated", func() (bool, error) { return len(c.Gates)+len(c.Release.Rollout.Health.Probes) > 0, nil }) {
		opts = append(opts, rollout.WithGate(c))
	}
	cfg := c.Release.Rollout
	cfg.Health.Probes = nil // Check reads them, inside a step.
	schedule, err := rollout.Schedule(c.Release.Request, cfg, opts...)
	if err != nil {
		return err
	}
	if err := c.identify(); err != nil {
		return err
	}
	if c.Release.ApprovePlan {
		if err := c.approvePlan(); err != nil {
			return err
		}
	}
	return schedule(c.ctx, c.Release.Request, c.deploy)
}

func (c *conductor) result(failure error) tfdeploy.Result {
	req := c.Release.Request
	if failure == nil {
		return *collect(req, c.outcomes)
	}
	req.Exports = nil
	result := *collect(req, c.outcomes)
	if !errors.Is(failure, errTargets) || len(result.Errors) == 0 {
		result.Errors = slices.Concat(result.Errors, errorsOf(failure, tfdeploy.CodeInvalidRequest))
	}
	for i, e := range result.Errors {
		result.Errors[i] = withAdvice(*e, c.Release.ID)
	}
	for i, target := range result.Targets {
		if target.Status == tfdeploy.StatusPlanned {
			result.Targets[i].Status = tfdeploy.StatusSkipped
		}
	}
	return result
}

// do makes a DBOS call, unless an earlier one has failed.
func (c *conductor) do(call func() error) {
	if c.ctx.Err() != nil {
		return
	}
	if err := call(); err != nil {
		c.abort(err)
	}
}

// remember is a step of the conductor's. It returns zero once a call has failed.
func remember[T any](c *conductor, name string, learn func() (T, error)) (value T) {
	c.do(func() error {
		learned, err := step(c.flow, name, learn)
		if err == nil {
			value = learned
		}
		return err
	})
	return value
}

func (c *conductor) publish() {
	c.do(func() error { return dbos.SetEvent(c.flow, progressEvent, c.progress) })
}

func (c *conductor) announce(event rollout.Event) {
	switch event.Kind {
	case rollout.EventStage:
		c.progress.Stage = fmt.Sprintf("%d of %d: %s", event.Stage.Number, event.Stages, event.Stage.Label)
		c.progress.BakeUntil = time.Time{}
		c.publish()
	case rollout.EventBake:
		c.progress.BakeUntil = event.Until
		c.publish()
	case rollout.EventApproval:
		c.deadline = event.Until
	}
}

func (c *conductor) Now() time.Time {
	return remember(c, "now", func() (time.Time, error) { return time.Now().UTC(), nil })
}

func (c *conductor) Sleep(_ context.Context, d time.Duration) {
	c.do(func() error {
		_, err := dbos.Sleep(c.flow, d)
		return err
	})
}

func (c *conductor) Check(ctx context.Context, at rollout.Checkpoint) error {
	problem := remember(c, "reading", func() (string, error) {
		var red error
		for _, p := range c.Release.Rollout.Health.Probes {
			red = errors.Join(red, probe.Probe(p).Check(ctx, c.HTTPClient, at.Request, at.Targets))
		}
		for _, gate := range c.Gates {
			red = errors.Join(red, gate.Check(ctx, at))
		}
		if red == nil {
			return "", nil
		}
		return fmt.Sprintf("read by worker %q: %v", c.name, red), nil
	})
	if problem != "" {
		return errors.New(problem)
	}
	return nil
}

func (c *conductor) Approve(_ context.Context, at rollout.Checkpoint) error {
	return c.ask(Wait{After: at.Stage.Wave, Until: c.deadline})
}

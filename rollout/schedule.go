package rollout

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/approval"
	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/plain"
)

// Schedule returns the rollout of req, for [tfdeploy.WithSchedule]. It refuses
// what [Stages] does, and a rollout that needs approvals but has no approver.
//
// The schedule keeps its own copy of req and cfg, and refuses to run any other request.
func Schedule(req tfdeploy.Request, cfg Config, opts ...Option) (tfdeploy.Schedule, error) {
	stages, err := Stages(req, cfg)
	if err != nil {
		return nil, err
	}
	r := &runner{
		stages:          stages,
		interval:        cmp.Or(time.Duration(cfg.Health.Interval), defaultInterval),
		failuresToStop:  cfg.Health.FailuresToStop,
		approvalTimeout: cmp.Or(time.Duration(cfg.ApprovalTimeout), approval.DefaultTimeout),
		clock:           systemClock{},
	}
	if r.req, err = plain.Copy(req); err != nil {
		return nil, err
	}
	for _, opt := range opts {
		opt(r)
	}
	if len(cfg.ApprovalsBetween) > 0 && r.approver == nil {
		var wrong mistakes
		wrong.add("approvalsBetween asks for an approval after %q, but there is nobody to ask; nothing was applied; "+
			"deploy from a terminal or with an approver, or submit the release to the durable runner", cfg.ApprovalsBetween)
		return nil, wrong.err()
	}
	for _, p := range cfg.Health.Probes {
		r.gates = append(r.gates, p.Gate(r.client))
	}
	return r.run, nil
}

// A runner is the logic of a rollout. Package durable replays it after a
// restart, so it learns of the world only through its clock, gates and approver,
// and calls them one at a time.
type runner struct {
	req             tfdeploy.Request
	stages          []Stage
	interval        time.Duration
	failuresToStop  int
	approvalTimeout time.Duration

	clock    Clock
	gates    []Gate
	approver Approver
	client   *http.Client
	events   func(Event)
}

func (r *runner) run(ctx context.Context, req tfdeploy.Request, deploy func(context.Context, ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error)) error {
	if err := checkSameRequest(r.req, req); err != nil {
		return err
	}
	for _, stage := range r.stages {
		if err := r.report(ctx, Event{Kind: EventStage, Stage: stage}); err != nil {
			return err
		}
		results, err := deploy(ctx, stage.Batches...)
		if err != nil {
			return err
		}
		at := Checkpoint{Request: r.req, Stage: stage, Targets: results}
		if err := r.bake(ctx, at); err != nil {
			return err
		}
		if err := r.askApproval(ctx, at); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) bake(ctx context.Context, at Checkpoint) error {
	left := time.Duration(at.Stage.Bake)
	if left == 0 && len(r.gates) == 0 {
		return nil
	}
	end := r.clock.Now().Add(left)
	if left > 0 {
		if err := r.report(ctx, Event{Kind: EventBake, Stage: at.Stage, Until: end}); err != nil {
			return err
		}
	}
	if len(r.gates) == 0 {
		r.clock.Sleep(ctx, left)
		return interruption(ctx, at.Stage)
	}
	for failures := 0; ; left = end.Sub(r.clock.Now()) {
		if left > 0 {
			r.clock.Sleep(ctx, min(left, r.interval))
		}
		red, err := r.read(ctx, at)
		if err != nil {
			return err
		}
		last := left <= r.interval
		if red == nil {
			failures = 0
		} else if failures++; last || failures >= r.failuresToStop {
			return stopped(tfdeploy.CodeGateFailed, at.Stage, "is unhealthy (red readings in a row: %d): %w", failures, red)
		}
		if last {
			return nil
		}
	}
}

// read takes one reading of every gate. Unlike a red reading, err always stops the rollout.
func (r *runner) read(ctx context.Context, at Checkpoint) (red, err error) {
	for _, gate := range r.gates {
		if ctx.Err() == nil {
			red = errors.Join(red, callWithCopy(ctx, gate.Check, at))
		}
	}
	if err := interruption(ctx, at.Stage); err != nil {
		return nil, err
	}
	if errors.Is(red, callback.ErrBroken) {
		return nil, stopped(tfdeploy.CodeGateFailed, at.Stage, "has a gate that cannot be read: %w", red)
	}
	event := Event{Kind: EventReading, Stage: at.Stage}
	if red != nil {
		event.Problem = red.Error()
	}
	return red, r.report(ctx, event)
}

func (r *runner) askApproval(ctx context.Context, at Checkpoint) error {
	if !at.Stage.Approval {
		return nil
	}
	if err := r.report(ctx, Event{Kind: EventApproval, Stage: at.Stage, Until: r.clock.Now().Add(r.approvalTimeout)}); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, r.approvalTimeout)
	defer cancel()
	refusal := callWithCopy(waiting, r.approver.Approve, at)
	switch {
	case ctx.Err() != nil:
		return interruption(ctx, at.Stage)
	case waiting.Err() != nil:
		return stopped(tfdeploy.CodeRejected, at.Stage, "got no approval within %s", r.approvalTimeout)
	case refusal != nil:
		return stopped(tfdeploy.CodeRejected, at.Stage, "got no approval: %w", refusal)
	}
	return nil
}

func (r *runner) report(ctx context.Context, event Event) error {
	if r.events == nil {
		return nil
	}
	event.Stages = len(r.stages)
	err := callWithCopy(ctx, func(_ context.Context, event Event) error { r.events(event); return nil }, event)
	if err == nil {
		return nil
	}
	return failure(cmp.Or(interruptionCode(ctx), tfdeploy.CodeGateFailed),
		"the rollout's event handler failed at stage %d, %s: %w\nwhat was applied stays, and nothing more was started", event.Stage.Number, event.Stage.Label, err)
}

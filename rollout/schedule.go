package rollout

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/approval"
	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/plain"
)

// Schedule returns the rollout of req, for [tfdeploy.WithSchedule]. It refuses
// what [Stages] does, and a rollout that lacks an approver or a server that it needs.
//
// The schedule keeps its own copy of req and cfg, and refuses to run any other
// request. Only the operation may differ: the one that runs decides the stages.
func Schedule(req tfdeploy.Request, cfg Config, opts ...Option) (tfdeploy.Schedule, error) {
	r := runner{
		interval:        cmp.Or(time.Duration(cfg.Health.Interval), defaultInterval),
		approvalTimeout: cmp.Or(time.Duration(cfg.ApprovalTimeout), approval.DefaultTimeout),
		clock:           systemClock{},
	}
	for _, opt := range opts {
		opt(&r)
	}
	var err error
	if r.req, err = plain.Copy(req); err != nil {
		return nil, err
	}
	r.cfg = cfg
	if _, err := r.preparedFor(req.Operation); err != nil {
		return nil, err
	}
	if r.cfg, err = plain.Copy(cfg); err != nil {
		return nil, err
	}
	return func(ctx context.Context, running tfdeploy.Request, deploy deployFunc) error {
		if err := checkSameRequest(r.req, running); err != nil {
			return err
		}
		prepared, err := r.preparedFor(running.Operation)
		if err != nil {
			return err
		}
		return prepared.run(ctx, deploy)
	}, nil
}

type deployFunc = func(context.Context, ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error)

// A runner is the logic of a rollout. Package durable replays it after a
// restart, so it learns of the world only through its clock, gates and approver,
// and calls them one at a time.
type runner struct {
	req             tfdeploy.Request
	cfg             Config
	stages          []Stage
	interval        time.Duration
	approvalTimeout time.Duration

	clock    Clock
	gates    []Gate
	approver Approver
	servers  Servers
	client   *http.Client
	events   func(Event)
}

// preparedFor returns a runner with the stages and gates of one run.
func (r *runner) preparedFor(operation tfdeploy.Operation) (_ *runner, err error) {
	run := *r
	run.req.Operation = operation
	if run.stages, err = Stages(run.req, r.cfg); err != nil {
		return nil, err
	}
	if r.approver == nil && slices.ContainsFunc(run.stages, func(s Stage) bool { return s.Approval }) {
		var wrong mistakes
		wrong.add("approvalsBetween asks for an approval after %q, but there is nobody to ask; nothing was applied; "+
			"deploy from a terminal or with an approver, or submit the release to the durable runner", r.cfg.ApprovalsBetween)
		return nil, wrong.err()
	}
	if operation.Retire {
		run.gates = nil // What is gone cannot be healthy.
		return &run, nil
	}
	configured, err := r.cfg.Health.Gates(r.servers, r.client)
	run.gates = slices.Concat(r.gates, configured)
	return &run, err
}

func (r *runner) run(ctx context.Context, deploy deployFunc) error {
	for _, stage := range r.stages {
		if err := r.report(ctx, Event{Kind: EventStage, Stage: stage}); err != nil {
			return err
		}
		results, err := r.apply(ctx, stage, deploy)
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
		} else if failures++; last || failures >= r.cfg.Health.FailuresToStop {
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

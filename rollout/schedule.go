package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/probe"
)

// Schedule returns the rollout of req, for [tfdeploy.WithSchedule]. It refuses
// what [Stages] does, and a rollout that needs approvals but has no approver.
func Schedule(req tfdeploy.Request, cfg Config, opts ...Option) (tfdeploy.Schedule, error) {
	stages, err := Stages(req, cfg)
	if err != nil {
		return nil, err
	}
	r := &runner{req: req, cfg: cfg, stages: stages, clock: systemClock{}}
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
		r.gates = append(r.gates, GateFunc(func(ctx context.Context, at Checkpoint) error {
			return probe.Probe(p).Check(ctx, r.client, at.Request, at.Targets)
		}))
	}
	return r.run, nil
}

// A runner is the logic of a rollout. Package durable replays it after a
// restart, so it learns of the world only through its clock, gates and approver,
// and calls them from one goroutine.
type runner struct {
	req    tfdeploy.Request
	cfg    Config
	stages []Stage

	clock    Clock
	gates    []Gate
	approver Approver
	client   *http.Client
	events   func(Event)
}

func (r *runner) run(ctx context.Context, _ tfdeploy.Request, deploy func(context.Context, ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error)) error {
	for _, stage := range r.stages {
		r.report(Event{Kind: EventStage, Stage: stage})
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
		r.report(Event{Kind: EventBake, Stage: at.Stage, Until: end})
	}
	if len(r.gates) == 0 {
		r.clock.Sleep(ctx, left)
		return interruption(ctx, at.Stage)
	}
	interval := cmp.Or(time.Duration(r.cfg.Health.Interval), defaultInterval)
	for failures := 0; ; left = end.Sub(r.clock.Now()) {
		if left > 0 {
			r.clock.Sleep(ctx, min(left, interval))
		}
		problem := r.read(ctx, at)
		if err := interruption(ctx, at.Stage); err != nil {
			return err
		}
		last := left <= interval
		if problem == nil {
			failures = 0
		} else if failures++; last || failures >= r.cfg.Health.FailuresToStop {
			return stopped(tfdeploy.CodeGateFailed, at.Stage, "is unhealthy (red readings in a row: %d): %v", failures, problem)
		}
		if last {
			return nil
		}
	}
}

// read takes one reading of every gate.
func (r *runner) read(ctx context.Context, at Checkpoint) error {
	var problem error
	for _, gate := range r.gates {
		problem = errors.Join(problem, gate.Check(ctx, at))
	}
	event := Event{Kind: EventReading, Stage: at.Stage}
	if problem != nil {
		event.Problem = problem.Error()
	}
	if ctx.Err() == nil {
		r.report(event)
	}
	return problem
}

func (r *runner) askApproval(ctx context.Context, at Checkpoint) error {
	if !at.Stage.Approval {
		return nil
	}
	timeout := r.cfg.ApprovalWait()
	r.report(Event{Kind: EventApproval, Stage: at.Stage, Until: r.clock.Now().Add(timeout)})
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	refusal := r.approver.Approve(waiting, at)
	switch {
	case ctx.Err() != nil:
		return interruption(ctx, at.Stage)
	case refusal == nil:
		return nil
	case waiting.Err() != nil:
		return stopped(tfdeploy.CodeRejected, at.Stage, "got no approval within %s", timeout)
	}
	return stopped(tfdeploy.CodeRejected, at.Stage, "got no approval: %v", refusal)
}

func (r *runner) report(event Event) {
	if r.events != nil {
		event.Stages = len(r.stages)
		r.events(event)
	}
}

// interruption is the error for a context that has ended, or nil.
func interruption(ctx context.Context, stage Stage) error {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return stopped(tfdeploy.CodeTimeout, stage, "was still waiting when the time ran out")
	case ctx.Err() != nil:
		return stopped(tfdeploy.CodeCanceled, stage, "was canceled while it waited")
	}
	return nil
}

func stopped(code tfdeploy.Code, stage Stage, format string, args ...any) error {
	return &tfdeploy.Error{
		Code: code,
		Message: fmt.Sprintf("stage %d, %s, %s\nit stays applied, and no later stage was started",
			stage.Number, stage.Label, fmt.Sprintf(format, args...)),
		Retryable: code == tfdeploy.CodeTimeout || code == tfdeploy.CodeCanceled,
	}
}

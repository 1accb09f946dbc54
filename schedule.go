package tfdeploy

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

// A Schedule splits a deploy into stages, and does what it likes between them.
// It calls deploy for each stage, one after another, and stops at the first
// error, which it returns. Package rollout makes one of waves, bakes and approvals.
//
// Deploy guards all targets of a stage, applies them, and returns their results.
type Schedule func(ctx context.Context, req Request, deploy func(ctx context.Context, stage ...Batch) ([]TargetResult, error)) error

// A Batch is part of a stage. A stage's batches are applied side by side.
type Batch struct {
	// Hosts are applied in this order.
	Hosts []string `json:"hosts"`
	// AtOnce is how many of them are applied at a time. The default is 1.
	AtOnce int `json:"at_once,omitempty"`
}

// A verdict lets a chain correct whether a target's apply may be retried. It is
// also told of one that has succeeded, and whether that began to change the state.
type verdict func(err error, began bool)

// A rollout takes a release through its stages, one at a time.
type rollout struct {
	call *call
	// initial serves the first stage. Each later one resolves its access afresh.
	initial *cohort
	release release
	// guard returns a stage's targets in their order, once all have passed.
	guard func(context.Context, *cohort) ([]ready, error)
	judge verdict

	mu sync.Mutex
	// waiting has the targets that no stage has had yet, by host.
	waiting map[string]spec.Target
	failure error
}

// rollOut guards and applies all targets, stage by stage.
func (c *call) rollOut(ctx context.Context, everyone *cohort, guard func(context.Context, *cohort) ([]ready, error), judge verdict) error {
	r := &rollout{call: c, initial: everyone, release: everyone.release, guard: guard, judge: judge, waiting: map[string]spec.Target{}}
	for _, t := range everyone.spec.Targets {
		r.waiting[t.Host] = t
	}
	if c.schedule == nil {
		_, err := r.deploy(ctx, Batch{Hosts: c.hosts, AtOnce: c.concurrency})
		return err
	}
	err := callback.Run(ctx, func() error { return c.schedule(ctx, c.req.clone(), r.deploy) })
	// This waits for a stage that is still running, and lets no other start.
	r.mu.Lock()
	defer r.mu.Unlock()
	failure := r.failure
	r.failure = fault.New(fault.InvalidRequest, "the schedule has ended")
	switch left := slices.IndexFunc(c.hosts, func(host string) bool { _, ok := r.waiting[host]; return ok }); {
	case len(Errors(err)) > 0:
		return errors.Join(failure, err)
	case failure != nil:
		return failure
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return withCause(&Error{Code: CodeGateFailed, Message: "the schedule stopped the deploy: " + err.Error()}, err)
	case left >= 0:
		return fault.New(fault.InvalidRequest, "the schedule left out target %q", c.hosts[left])
	}
	return nil
}

func (r *rollout) deploy(ctx context.Context, stage ...Batch) ([]TargetResult, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return nil, r.failure
	}
	var hosts []string
	for _, batch := range stage {
		hosts = append(hosts, batch.Hosts...)
	}
	err := r.deployStage(ctx, hosts, stage)
	if err != nil { // The schedule sees errors as the host will.
		r.failure = join(append(r.call.recordedIn(err), r.call.fail(ctx, err)...))
	}
	return r.call.latest(hosts...), r.failure
}

func (r *rollout) deployStage(ctx context.Context, hosts []string, stage []Batch) error {
	targets, err := r.enlist(ctx, hosts)
	if err != nil {
		return err
	}
	guarded, err := r.guard(ctx, targets)
	if err != nil {
		return err
	}
	total := semaphore.NewWeighted(int64(cmp.Or(r.call.concurrency, math.MaxInt)))
	var failed atomic.Bool
	var running sync.WaitGroup
	failures := make([]error, len(stage))
	for i, batch := range stage {
		own := guarded[:len(batch.Hosts)]
		guarded = guarded[len(own):]
		running.Go(func() { failures[i] = r.applyBatch(ctx, own, max(1, batch.AtOnce), total, &failed) })
	}
	running.Wait()
	return preferRecorded(failures)
}

// enlist returns a stage's targets with their access.
func (r *rollout) enlist(ctx context.Context, hosts []string) (*cohort, error) {
	var targets []spec.Target
	for _, host := range hosts {
		t, waiting := r.waiting[host]
		if !waiting && slices.Contains(r.call.hosts, host) {
			return nil, fault.New(fault.InvalidRequest, "the schedule has target %q twice", host)
		} else if !waiting {
			return nil, fault.New(fault.InvalidRequest, "the request has no target %q", host)
		}
		delete(r.waiting, host)
		targets = append(targets, t)
	}
	if r.initial == nil {
		return r.call.resolveAfresh(ctx, r.release, targets)
	}
	first := *r.initial
	first.access = make([]access.Access, len(targets))
	for i, t := range targets {
		first.access[i] = r.initial.access[t.Index]
	}
	r.initial = nil
	return &first, nil
}

// applyBatch starts applies in order, and none after a failure. Those that are running finish.
func (r *rollout) applyBatch(ctx context.Context, batch []ready, atOnce int, total *semaphore.Weighted, failed *atomic.Bool) error {
	own := semaphore.NewWeighted(int64(atOnce))
	var running sync.WaitGroup
	failures := make([]error, len(batch))
	for i, next := range batch {
		if failures[i] = errors.Join(own.Acquire(ctx, 1), total.Acquire(ctx, 1)); failures[i] != nil {
			break
		} else if failed.Load() {
			total.Release(1)
			break
		}
		running.Go(func() {
			defer own.Release(1)
			defer total.Release(1)
			failures[i] = r.call.work(ctx, next.access.Target.Host, func(ctx context.Context) error { return r.apply(ctx, next) })
			if failures[i] != nil {
				failed.Store(true)
			}
		})
	}
	running.Wait()
	return preferRecorded(failures)
}

func (r *rollout) apply(ctx context.Context, next ready) error {
	applied, err := r.release.fleet.Apply(ctx, next.access, next.guarded)
	r.judge(err, applied.Progress != nil || err == nil && applied.Planned.NeedsApply())
	if t := describeApplied(applied, r.call.secrets); err == nil {
		r.call.reach(ctx, t)
	} else {
		r.call.note(t)
	}
	return err
}

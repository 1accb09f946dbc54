package tfdeploy

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Schedule splits a deploy into stages, and does what it likes between them.
// It calls deploy for each stage, one after another, and stops at the first
// error, which it returns. Package rollout makes one of waves, bakes and approvals.
//
// Deploy plans and guards all targets of a stage, unless that is done already,
// applies them, and returns their results.
type Schedule func(ctx context.Context, req Request, deploy func(ctx context.Context, stage ...Batch) ([]TargetResult, error)) error

type stageFunc = func(ctx context.Context, stage ...Batch) ([]TargetResult, error)

// A Batch is part of a stage. A stage's batches are applied side by side.
type Batch struct {
	// Hosts are applied in this order.
	Hosts []string `json:"hosts"`
	// AtOnce is how many of them are applied at a time. The default is 1.
	AtOnce int `json:"at_once,omitempty"`
}

// rollOut deploys all targets, stage by stage.
func (c *call) rollOut(ctx context.Context) error {
	schedule := c.schedule
	if schedule == nil {
		all := Batch{AtOnce: c.concurrency}
		for _, r := range c.runs {
			all.Hosts = append(all.Hosts, r.host)
		}
		schedule = func(ctx context.Context, _ Request, deploy stageFunc) error {
			_, err := deploy(ctx, all)
			return err
		}
	}
	c.phase = PhaseApply
	var oneStage sync.Mutex
	err := schedule(ctx, c.req, func(ctx context.Context, stage ...Batch) ([]TargetResult, error) {
		oneStage.Lock()
		defer oneStage.Unlock()
		return c.deployStage(ctx, stage)
	})
	if err != nil && len(Errors(err)) == 0 && ctx.Err() == nil {
		return newError(CodeGateFailed, "the schedule stopped the deploy: %v", err)
	}
	if i := slices.IndexFunc(c.runs, (*run).pending); i >= 0 && c.failureOr(err) == nil {
		return newError(CodeInvalidRequest, "the schedule left out target %q", c.runs[i].host)
	}
	return err
}

func (c *call) deployStage(ctx context.Context, stage []Batch) ([]TargetResult, error) {
	batches := make([][]*run, len(stage))
	var runs, unplanned []*run
	for i, batch := range stage {
		for _, host := range batch.Hosts {
			r, err := c.find(host)
			if err != nil {
				return nil, err
			} else if !r.pending() || slices.Contains(runs, r) {
				return nil, newError(CodeInvalidRequest, "the schedule has target %q twice", host)
			}
			if batches[i], runs = append(batches[i], r), append(runs, r); r.result.Status != StatusPlanned {
				unplanned = append(unplanned, r)
			}
		}
	}

	err := c.failureOr(nil)
	if err == nil && len(unplanned) < len(runs) {
		err = c.checkExpiry(ctx)
	}
	if err == nil {
		err = c.each(ctx, unplanned, (*run).plan)
	}
	if err == nil {
		total := semaphore.NewWeighted(int64(cmp.Or(c.concurrency, math.MaxInt)))
		var running sync.WaitGroup
		for i, batch := range batches {
			running.Go(func() { c.applyBatch(ctx, batch, max(1, stage[i].AtOnce), total) })
		}
		running.Wait()
		if err = c.failureOr(nil); err == nil && slices.ContainsFunc(runs, (*run).pending) {
			err = stopped(ctx, "")
		}
	}
	results := make([]TargetResult, len(runs))
	for i, r := range runs {
		results[i] = r.result
	}
	return results, err
}

// applyBatch starts applies in order, and none after a failure. Those that are running finish.
func (c *call) applyBatch(ctx context.Context, runs []*run, atOnce int, total *semaphore.Weighted) {
	own := semaphore.NewWeighted(int64(atOnce))
	var running sync.WaitGroup
	defer running.Wait()
	for _, r := range runs {
		if own.Acquire(ctx, 1) != nil || total.Acquire(ctx, 1) != nil {
			return
		}
		if c.failureOr(nil) != nil {
			total.Release(1)
			return
		}
		running.Go(func() {
			defer own.Release(1)
			defer total.Release(1)
			r.work(ctx, (*run).apply)
		})
	}
}

package durable

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
)

// These decide a release's steps, so they belong to the format.
const (
	// plansAtOnce bounds a release's plans that are queued or running.
	plansAtOnce = 64
	// identifiedAtOnce is how many targets one run finds the states of.
	identifiedAtOnce = 20
)

// A lane is jobs that start in order, a few at a time.
type lane struct {
	jobs   []job
	atOnce int
}

// identify finds every target's state, before any is touched.
func (c *conductor) identify() error {
	all := lane{atOnce: plansAtOnce}
	for targets := range slices.Chunk(c.Release.Request.Targets, identifiedAtOnce) {
		all.jobs = append(all.jobs, c.newJob(opIdentify, targets...))
	}
	outcomes, err := c.dispatch(all)
	if err != nil {
		return err
	}
	c.targets = map[string]*job{}
	for _, target := range c.Release.Request.Targets {
		c.targets[target.Host] = new(c.newJob("", target))
	}
	owners := map[string]string{}
	for _, o := range outcomes {
		for _, s := range o.States {
			if other, shared := owners[s.ID]; shared {
				return invalid("targets %q and %q would share one state; nothing was applied; put {host} in the workspace or in a backend setting", other, s.Host)
			}
			owners[s.ID] = s.Host
			c.targets[s.Host].State, c.targets[s.Host].Block = s.ID, s.Block
		}
	}
	return nil
}

func (c *conductor) newJob(op operation, targets ...tfdeploy.Target) job {
	req := c.Release.Request
	req.Targets, req.Exports = targets, nil
	return job{Op: op, Attempt: c.workflowID(), Request: req, Secrets: c.Release.Secrets, LostWorkers: c.LostWorkers}
}

func (c *conductor) lane(op operation, hosts []string, atOnce int) lane {
	l := lane{atOnce: atOnce}
	for _, host := range hosts {
		c.targets[host].Op = op
		l.jobs = append(l.jobs, *c.targets[host])
		c.targets[host].Block = nil // From its first turn on, the state's own history has it.
	}
	return l
}

// approvePlan seals every target's plan, and waits for a yes to the digest of them all.
func (c *conductor) approvePlan() error {
	c.giveWay()
	hosts := slices.Sorted(maps.Keys(c.targets))
	outcomes, err := c.dispatch(c.lane(opSeal, hosts, plansAtOnce))
	if err != nil {
		return err
	}
	for _, o := range outcomes {
		c.targets[o.Result.Targets[0].Host].Plan = o.Plan
	}
	var digests strings.Builder
	for _, host := range hosts {
		fmt.Fprintf(&digests, "%q %s\n", host, c.targets[host].Plan.Digest)
	}
	c.progress.Digest = "sha256:" + hash(digests.String())
	if err := c.ask(Wait{Digest: c.progress.Digest, Until: c.Now().Add(c.Release.Rollout.ApprovalWait())}); err != nil {
		return &tfdeploy.Error{Code: tfdeploy.CodeRejected, Message: fmt.Sprintf("the plan got no approval: %v\nnothing was applied", err)}
	}
	// A stale plan in the last stage must stop the first.
	return c.check(hosts)
}

// deploy deploys one stage of the release's schedule.
func (c *conductor) deploy(_ context.Context, stage ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error) {
	c.giveWay()
	var hosts []string
	for _, batch := range stage {
		hosts = append(hosts, batch.Hosts...)
	}
	if !c.Release.ApprovePlan {
		if err := c.check(hosts); err != nil {
			return nil, err
		}
	}
	var lanes []lane
	for _, batch := range stage {
		lanes = append(lanes, c.lane(opApply, batch.Hosts, cmp.Or(batch.AtOnce, 1)))
	}
	outcomes, err := c.dispatch(lanes...)
	var results []tfdeploy.TargetResult
	for _, o := range outcomes {
		results = append(results, o.Result.Targets...)
	}
	return results, err
}

// check guards all hosts before any is applied. An apply guards its own plan too, so one alone needs no more.
func (c *conductor) check(hosts []string) error {
	if len(hosts) == 1 {
		return nil
	}
	_, err := c.dispatch(c.lane(opCheck, hosts, plansAtOnce))
	return err
}

// An ended turn is the first of several to finish.
type ended struct {
	ID      string  `json:"id"`
	Outcome outcome `json:"outcome"`
}

// dispatch gives every job a turn, lanes side by side. After a failure no apply starts, and those that run finish.
func (c *conductor) dispatch(lanes ...lane) (outcomes []outcome, err error) {
	running := map[string]*lane{}
	for {
		for i := range lanes {
			for l := &lanes[i]; l.atOnce > 0 && len(l.jobs) > 0 && (err == nil || l.jobs[0].Op != opApply); l.atOnce-- {
				running[c.startTurn(l.jobs[0])] = l
				l.jobs = l.jobs[1:]
			}
		}
		if len(running) == 0 {
			return outcomes, err
		}
		turn := remember(c, "turn", func() (ended, error) { return c.db.nextTurn(slices.Collect(maps.Keys(running))) })
		if c.ctx.Err() != nil {
			return nil, context.Cause(c.ctx)
		}
		running[turn.ID].atOnce++
		delete(running, turn.ID)
		outcomes, c.outcomes = append(outcomes, turn.Outcome), append(c.outcomes, turn.Outcome)
		if err == nil && (turn.Outcome.failed() || turn.Outcome.Skipped) {
			err = errTargets
			c.do(func() error { return noteFailure(c.flow, c.workflowID()) })
		}
	}
}

func (c *conductor) startTurn(j job) (id string) {
	c.turns++
	id = fmt.Sprintf("%s/turn/%d", c.workflowID(), c.turns)
	c.do(func() error {
		return enqueue(c.flow, turnQueue, turnWorkflow, id, j, dbos.WithEnqueueQueuePartitionKey(cmp.Or(j.State, id)))
	})
	return id
}

func (db database) nextTurn(ids []string) (ended, error) {
	id, err := db.firstFinished(ids...)
	if err != nil {
		return ended{}, err
	}
	row, j, err := db.loadJob(id)
	if err != nil {
		return ended{}, err
	}
	if row.Status != dbos.WorkflowStatusSuccess {
		return ended{id, j.failure(abandoned(row), tfdeploy.CodeCanceled)}, nil
	}
	o, err := decode[outcome](row.Output)
	return ended{id, o}, err
}

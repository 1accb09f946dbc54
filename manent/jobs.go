package manent

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/manent-deployer/tfdeploy"
)

// A job is one target's way through a call.
type job struct {
	// req has this target alone.
	req    tfdeploy.Request
	slot   slot
	result tfdeploy.TargetResult
	err    error
	// seal is what a dry-run has made, or what a deploy has found.
	seal seal
	plan *tfdeploy.Plan
}

type jobs []*job

// split makes a job of each target. It returns them also with an error.
func split(ctx context.Context, b batch) (all jobs, err error) {
	if b.Artifact.SHA256 == "" {
		b.Artifact.SHA256, err = b.deployer.ArtifactSHA256(ctx, b.Request)
	}
	release := releaseKey{
		Tenant: b.Tenant, Application: b.Application, Environment: b.Environment,
		Artifact: b.Artifact.Name, Version: b.Artifact.Version, SHA256: strings.ToLower(b.Artifact.SHA256), Params: b.flatParams,
	}
	for i, result := range skipped(b.Request) {
		j := &job{req: b.Request, slot: release.slot(result.Host), result: result}
		j.req.Targets = []tfdeploy.Target{b.Targets[i]}
		all = append(all, j)
	}
	return all, err
}

// each takes a step for all jobs side by side. One failure stops no other, so that a call reports them all.
func (all jobs) each(step func(*job) error) error {
	var running errgroup.Group
	running.SetLimit(max(4, runtime.GOMAXPROCS(0))) // The deployer bounds the engines, and this the work directories.
	for _, j := range all {
		running.Go(func() error { j.end(step(j)); return nil })
	}
	_ = running.Wait()
	return all.err()
}

// inTurn starts a step for each job in order, and for none after a failure.
func (all jobs) inTurn(atOnce int, step func(*job) error) error {
	var running errgroup.Group
	var failed atomic.Bool
	running.SetLimit(atOnce)
	for _, j := range all {
		running.Go(func() error {
			if !failed.Load() {
				j.end(step(j))
				failed.CompareAndSwap(false, j.err != nil)
			}
			return nil
		})
	}
	_ = running.Wait()
	return all.err()
}

func (j *job) end(err error) {
	// The library blames no target for what it does once a call, but this call had no other.
	if j.err = err; err != nil && !errors.Is(err, tfdeploy.CodeCanceled) {
		j.result.Status = tfdeploy.StatusFailed
	}
}

func (all jobs) err() (err error) {
	for _, j := range all {
		err = errors.Join(err, j.err)
	}
	return err
}

func (all jobs) outcome() (done outcome) {
	for _, j := range all {
		done.targets = append(done.targets, j.result)
	}
	return done
}

func (all jobs) close() {
	for _, j := range all {
		_ = j.plan.Close() // A later call sweeps up what is left.
		j.seal.close()
	}
}

package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/manent-deployer/tfdeploy"
)

// apply deploys a stage, and bakes each batch but the last if the stage says so.
func (r *runner) apply(ctx context.Context, stage Stage, deploy deployFunc) ([]tfdeploy.TargetResult, error) {
	if stage.BatchBake == nil {
		return deploy(ctx, stage.Batches...)
	}
	var all []tfdeploy.TargetResult
	parts := stage.inBatches()
	for i, part := range parts {
		batches := slices.Clone(part.Batches)
		if i == 0 { // None is applied before all have passed the guard.
			for _, later := range parts[1:] {
				batches[0].Later = append(batches[0].Later, later.Hosts()...)
			}
		}
		results, err := deploy(ctx, batches...)
		if err == nil && i < len(parts)-1 {
			err = r.bake(ctx, Checkpoint{Request: r.req, Stage: part, Targets: results})
		}
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// inBatches cuts a stage into parts. The k-th has each region's or zone's k-th set of targets that are applied at once.
func (s Stage) inBatches() []Stage {
	var parts []Stage
	for _, batch := range s.Batches {
		for k, hosts := range slices.Collect(slices.Chunk(batch.Hosts, batch.AtOnce)) {
			if k == len(parts) {
				parts = append(parts, Stage{Number: s.Number, Wave: s.Wave, Label: fmt.Sprintf("%s, batch %d", s.Label, k+1), Batch: k + 1, Bake: *s.BatchBake})
			}
			parts[k].Batches = append(parts[k].Batches, tfdeploy.Batch{Hosts: hosts, AtOnce: batch.AtOnce})
		}
	}
	return parts
}

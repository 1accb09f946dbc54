package tfdeploy

import (
	"context"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// Drift compares every target with the real objects and with the artifact. It
// takes no lock, writes nothing and applies no guard. A target that fails hides
// no other. The result is never nil, and drift alone is no error.
func (d *Deployer) Drift(ctx context.Context, req Request) (*Result, error) {
	c := d.newCall(req, toWatch)
	defer c.close()
	return c.do(ctx, "drift", c.validate, c.prepare, c.driftAll)
}

func (c *call) driftAll(ctx context.Context) error { return c.each(ctx, c.runs, (*run).drift) }

func (r *run) drift(ctx context.Context) error {
	defer tree.Remove(r.planDir()) //nolint:errcheck // Closing the call tries again.
	if err := r.openToPlan(ctx); err != nil {
		return err
	}
	if err := r.makePlan(ctx); err != nil {
		return err
	}
	if !r.result.HasChanges {
		r.reach(StatusInSync)
		return nil
	}
	plan, err := r.readPlan(ctx)
	if err != nil {
		return err
	}
	status := StatusPending
	for _, d := range plan.Drifted() {
		status = StatusDrifted
		r.result.Drifted = append(r.result.Drifted, DriftedResource{Address: r.call.clean(d.Address), Deleted: d.Deleted, Attributes: d.Attributes})
	}
	r.reach(status)
	return nil
}

package tfdeploy

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/capacity"
	"github.com/manent-deployer/tfdeploy/internal/store"
)

// A Deployer releases artifacts. It is safe for concurrent use.
type Deployer struct {
	settings settings
	cache    *store.Store
	// machine bounds the plans of this deployer and all that derive from it.
	machine *capacity.Pool
}

// New returns a deployer. Without options it runs the tofu on PATH, and uses
// each module's own backend. It touches no file and starts nothing.
func New(options ...Option) (*Deployer, error) {
	base := &Deployer{settings: defaultSettings(), machine: capacity.NewPool()}
	return base.With(options...)
}

// With returns a deployer with further options, which shares this one's caches
// and its bound on parallel plans. It is cheap, so a host can give each call its
// own secrets or event handler.
func (d *Deployer) With(options ...Option) (*Deployer, error) {
	derived := *d
	var wrong mistakes
	for _, option := range options {
		if err := option.apply(&derived.settings); err != nil {
			wrong.Add("%v", err)
		}
	}
	if err := wrong.err(); err != nil {
		return nil, err
	}
	derived.cache = store.New(filepath.Join(derived.settings.cacheDir, "store"), derived.settings.cacheLimit)
	return &derived, nil
}

// Validate reports every mistake in a request at once. It reads no secret, file or network.
func (d *Deployer) Validate(req Request) error {
	_, err := d.settings.validate(req)
	return err
}

// DryRun plans and guards every target, and leaves the backend as it found it.
// The result is never nil.
func (d *Deployer) DryRun(ctx context.Context, req Request) (*Result, error) {
	c := d.newCall(req, toPreview)
	defer c.close()
	return c.do(ctx, "dry_run", c.validate, c.prepare, c.planAll)
}

// Plan plans and guards every target, for [Deployer.Apply] or [Plan.Seal]. It
// creates missing workspaces, empty. The plan is never nil; one that comes with
// an error has cleaned up already, and holds only its result.
func (d *Deployer) Plan(ctx context.Context, req Request) (*Plan, error) {
	c := d.newCall(req, toApply)
	return c.intoPlan(c.do(ctx, "plan", c.validate, c.prepare, c.planAll))
}

// Apply applies exactly what was planned, and closes the plan. First it checks
// that no target's state has moved on; where one has, and planning again shows
// nothing left to do, that target is unchanged. The result is never nil.
//
// Of d's options it uses the guards, the schedule, the concurrency and those
// that observe. All others are those of the deployer that made the plan.
func (d *Deployer) Apply(ctx context.Context, plan *Plan) (*Result, error) {
	c, err := plan.take("was applied already")
	if err != nil {
		return collect(plan.request(), &Result{Errors: Errors(err)}), err
	}
	defer c.close()
	guarded := slices.Equal(c.guards, d.settings.guards)
	c.release = d.settings.release
	result, err := c.do(ctx, "apply", c.checkExpiry, c.recheckAll(!guarded), c.rollOut)
	plan.setResult(result)
	return result, err
}

// Deploy plans and guards every target, and then applies them. With a
// [Schedule], it does so stage by stage. The result is never nil.
func (d *Deployer) Deploy(ctx context.Context, req Request) (*Result, error) {
	c := d.newCall(req, toApply)
	defer c.close()
	return c.do(ctx, "deploy", c.validate, c.prepare, c.rollOut)
}

package tfdeploy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/capacity"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/store"
	"github.com/manent-deployer/tfdeploy/internal/workdir"
)

// A purpose says what a call may do to the backend.
type purpose int

const (
	toWatch   purpose = iota // take no lock, and write nothing
	toPreview                // leave no trace
	toApply
)

// A call is one request on its way through the pipeline, with all that its targets share.
//
// Its directory holds one directory for each run that is at work, and plans/:
// the modules as fetched, and each target's plan file with the files that
// planning made. A sealed plan is plans/ and a manifest.
type call struct {
	settings
	report
	progress
	cache   *store.Store
	machine *capacity.Pool
	req     Request
	purpose purpose

	runs      []*run
	dir       *workdir.Dir
	resolved  map[string]resolution // secrets, by name
	artifact  artifact
	usage     module.Usage // empty for a sealed plan, which is planned already
	program   engine.Program
	providers providerSet
	backends  connections
	// sealed is set if the plans come from [Deployer.Open].
	sealed  *manifest
	expires time.Time
}

// A step is one part of a call.
type step func(context.Context) error

func (d *Deployer) newCall(req Request, purpose purpose) *call {
	c := &call{settings: d.settings, cache: d.cache, machine: d.machine, req: req, purpose: purpose}
	c.progress = progress{call: c, phase: PhaseValidate}
	c.expires = time.Now().Add(c.planExpiry)
	return c
}

// do takes steps until one fails, and sums up.
func (c *call) do(ctx context.Context, name string, steps ...step) (*Result, error) {
	ctx, end := c.begin(ctx, name)
	for _, step := range steps {
		if err := step(ctx); err != nil {
			c.fail(ctx, err)
			break
		}
	}
	parts := &Result{Warnings: c.warnings, Errors: c.errors}
	for _, r := range c.runs {
		if c.purpose == toApply && len(c.errors) > 0 && r.pending() {
			r.reach(StatusSkipped)
		}
		parts.Targets = append(parts.Targets, r.result)
	}
	result := collect(c.req, parts)
	end(result.Err())
	return result, result.Err()
}

func (c *call) validate(context.Context) error {
	all, err := c.settings.validate(c.req)
	if err != nil {
		return err
	}
	for i, in := range all {
		c.runs = append(c.runs, c.newRun(fmt.Sprint(i), in))
	}
	return nil
}

// only narrows the call to one target.
func (c *call) only(host string) step {
	return func(context.Context) error {
		r, err := c.find(host)
		if err == nil {
			c.runs = []*run{r}
		}
		return err
	}
}

func (c *call) find(host string) (*run, error) {
	if i := slices.IndexFunc(c.runs, func(r *run) bool { return r.host == host }); i >= 0 {
		return c.runs[i], nil
	}
	return nil, newError(CodeInvalidRequest, "the request has no target %q", host)
}

// prepare does all that is done once for all targets.
func (c *call) prepare(ctx context.Context) error {
	if c.recoveryDir == "" {
		return newError(CodeInvalidRequest, "there is no home directory for the recovery directory; set recovery_dir (WithRecoveryDir)")
	}
	for _, step := range []step{
		c.makeDir, c.resolveSecrets, c.configureBackends, c.fetchArtifact,
		c.findEngine, c.inspectModule, c.fetchDependencies,
	} {
		if err := step(ctx); err != nil {
			return err
		} else if len(pending(c.runs)) == 0 {
			return c.failureOr(nil)
		}
	}
	c.leave(nil)
	return nil
}

// fetchDependencies gets the modules and providers, with the first target's credentials.
func (c *call) fetchDependencies(ctx context.Context) error {
	scout := pending(c.runs)[0].helper("scout")
	scout.phase, scout.span = c.phase, c.span
	defer scout.cleanUp()
	if err := scout.checkOut(); err != nil {
		return err
	}
	if c.sealed == nil { // A sealed plan brings its own modules.
		if err := c.gatherModules(ctx, scout); err != nil {
			return err
		}
	}
	return c.gatherProviders(ctx, scout)
}

func (c *call) makeDir(context.Context) (err error) {
	if !engine.Supported {
		return newError(CodeEngineUnavailable, "%v", engine.ErrUnsupported)
	} else if c.dir != nil {
		return nil
	}
	if c.dir, err = workdir.New(c.workDir); err == nil {
		err = os.Mkdir(c.plansDir(), 0o700)
	}
	if err != nil {
		return unavailable(CodeInitFailed, err, "the work directory %s cannot be used", c.workDir)
	}
	return nil
}

func (c *call) plansDir() string { return filepath.Join(c.dir.Path, "plans") }

// each does some work on the runs that are pending, as many at once as the machine
// has room for. One failure stops no other, so that a call reports all of them.
func (c *call) each(ctx context.Context, runs []*run, work func(*run, context.Context) error) error {
	var running sync.WaitGroup
	var stopped error
	for _, r := range pending(runs) {
		release, err := c.machine.Acquire(ctx, c.providers.planMemory())
		if stopped = err; err != nil {
			break
		}
		running.Go(func() {
			defer release()
			r.work(ctx, work)
		})
	}
	running.Wait()
	return c.failureOr(stopped)
}

// close removes all that the call made, unless that could lose a state.
func (c *call) close() {
	if err := c.cleanUp(); err != nil {
		c.logger.Warn("tfdeploy: the work directory was not removed", "error", c.clean(err.Error()))
	}
}

func (c *call) cleanUp() error {
	c.providers.release()
	if c.artifact.entry != nil {
		c.artifact.entry.Release()
	}
	if c.dir == nil {
		return nil
	}
	// A killed host's engine that was still at work when this call began may have exited since.
	defer workdir.Sweep(filepath.Dir(c.dir.Path))
	return c.dir.Close()
}

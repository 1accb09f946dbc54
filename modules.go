package tfdeploy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// sharedModules are the child modules that each run copies, unless each must fetch its own.
func (c *call) sharedModules() string { return filepath.Join(c.plansDir(), "modules") }

// gatherModules gets the child modules, and finds out what all modules use.
func (c *call) gatherModules(ctx context.Context, scout *run) error {
	if len(c.artifact.module.Calls) == 0 {
		return c.survey(scout)
	}
	dir := scout.box().path(modulesDir)
	cached, err := scout.copyCachedModules(dir)
	if err == nil && !cached {
		err = scout.fetchModules(ctx)
	}
	if err == nil {
		err = c.survey(scout)
	}
	if err != nil || c.usage.DynamicCalls {
		return err
	}
	// A cached copy of a module that floats could differ from what its source holds today.
	if !cached && !c.usage.FloatingCalls {
		entry, err := c.cache.Get(ctx, c.modulesKey(), func(into string) error { return tree.Copy(dir, into) })
		if err != nil {
			return err
		}
		entry.Release()
	}
	return os.Rename(dir, c.sharedModules())
}

// modulesKey names who asks too, so that private modules reach nobody else without credentials.
func (c *call) modulesKey() string {
	return fmt.Sprintf("modules %q", []string{
		c.artifact.sha256, c.artifact.moduleDir, c.program.String(), c.req.Tenant, c.req.Application, c.req.Environment,
	})
}

func (r *run) copyCachedModules(into string) (found bool, err error) {
	entry, found := r.call.cache.Lookup(r.call.modulesKey())
	if !found {
		return false, nil
	}
	defer entry.Release()
	return true, r.copyCached("a child module", entry, into)
}

func (r *run) fetchModules(ctx context.Context) error {
	if _, err := r.execute(ctx, engine.Command{Args: []string{"get", "-no-color"}}); err != nil {
		return err
	}
	return module.Detach(r.moduleDir(), r.box().path(modulesDir))
}

func (c *call) survey(scout *run) error {
	usage, err := module.Survey(scout.moduleDir(), scout.box().path(modulesDir), c.program.IsTofu())
	if err != nil {
		return c.invalidArtifact("%v", err)
	}
	if c.usage = *usage; len(usage.Unstable) > 0 {
		c.warn(WarningUnstablePath, "each run has a new directory, so these may show a change on every deploy:"+listing(usage.Unstable)+
			"\nread files by path.module, and write them outside the module")
	}
	return nil
}

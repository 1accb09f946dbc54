package bundle

import (
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/tf"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// sharedModules, among the site's plans, has the child modules that each run copies.
const sharedModules = "modules"

// Modules describes a root module together with its children, as they were fetched.
type Modules struct {
	module.Usage
	// Digest is of the remote ones, and empty if there are none.
	Digest string
}

// gatherModules fetches the child modules, unless the cache has them.
func (c Code) gatherModules(ctx context.Context, fetcher Copy, with access.Access) (Modules, error) {
	owner := with.Target.Owner
	if len(c.Module.Calls) == 0 {
		return c.Survey(fetcher, with)
	}
	// The key names who asks too, so that private modules reach nobody else without credentials.
	key := fmt.Sprintf("modules %q", []string{c.SHA256, c.ModuleDir, c.Program.String(), owner.Tenant, owner.Application, owner.Environment})
	dir := fetcher.Box.Path(sandbox.Modules)
	entry, cached := c.Site.Cache.Lookup(key)
	var err error
	if cached {
		defer entry.Release()
		err = copyCached(ctx, "a child module", entry, dir)
	} else {
		err = fetcher.getModules(ctx)
	}
	if err != nil {
		return Modules{}, err
	}
	modules, err := c.surveyPinned(fetcher, with)
	if err != nil || modules.DynamicCalls {
		return modules, err
	}
	// A cached copy of a module that floats could differ from what its source holds today.
	if !cached && len(modules.Floating) == 0 && !modules.Movable {
		entry, err := c.Site.Cache.Get(ctx, key, func(into string) error { return tree.Copy(dir, into) })
		if err != nil {
			return Modules{}, err
		}
		entry.Release()
	}
	return modules, os.Rename(dir, c.Site.Plans(sharedModules))
}

// ModulesFor returns one target's child modules. It fetches them if they are not shared.
func (b *Bundle) ModulesFor(ctx context.Context, own Copy, with access.Access) (modules Modules, err error) {
	if modules = b.Modules; modules.DynamicCalls {
		if err := own.getModules(ctx); err != nil {
			return Modules{}, err
		}
		if modules, err = b.surveyPinned(own, with); err != nil {
			return Modules{}, err
		}
		if err := b.Providers.install(ctx, own, modules.Providers); err != nil {
			return Modules{}, err
		}
	}
	if pinned := with.Target.Modules; pinned != "" && pinned != modules.Digest {
		return Modules{}, b.Spec.Refuse("its remote child modules are not those that this release began with, so a tag or a branch has moved").
			Advise("release it anew; Pack puts child modules into the artifact, where they cannot change")
	}
	return modules, nil
}

func (c Copy) getModules(ctx context.Context) error {
	if err := c.CLI.Get(ctx); err != nil {
		return NotInstalled(err, "the child modules")
	}
	return module.Detach(c.Box.ModuleDir(), c.Box.Path(sandbox.Modules))
}

// Survey reads the modules that a copy has.
func (c Code) Survey(own Copy, with access.Access) (Modules, error) {
	variables := maps.Clone(with.Target.Vars)
	maps.Copy(variables, with.Secrets)
	usage, err := module.SurveyWith(own.Box.ModuleDir(), own.Box.Path(sandbox.Modules), c.Program.IsTofu(), variables)
	if err != nil {
		return Modules{}, c.Spec.Refuse("%v", err)
	}
	digest, err := module.Digest(own.Box.ModuleDir(), own.Box.Path(sandbox.Modules))
	return Modules{Usage: *usage, Digest: digest}, err
}

// surveyPinned is Survey, and refuses modules with which one artifact could deploy different code on different days.
func (c Code) surveyPinned(own Copy, with access.Access) (Modules, error) {
	modules, err := c.Survey(own, with)
	if err == nil && len(modules.Floating) > 0 && !c.Spec.AllowUnpinned {
		return Modules{}, c.Spec.Refuse("nothing pins these child modules, so the same artifact could deploy other code tomorrow:%s", fault.Listing(modules.Floating)).
			Advise("build the artifact with Pack, which puts them in it, or pin each to a commit, a version tag or an exact version")
	}
	return modules, err
}

// NotInstalled says what a failed command was fetching.
func NotInstalled(err error, what string) error {
	if failure := tf.Failed(err); failure != nil && failure.Fault.Code == fault.InitFailed && !failure.Outcome.Died() {
		failure.Fault.Message = what + " could not be installed; nothing was applied"
	}
	return err
}

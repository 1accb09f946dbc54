package access

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

// place asks the host where the target's state lives.
func (r *Round) place(ctx context.Context, a Access) (Access, error) {
	placed, err := callback.Within(ctx, a.Target.Timeout, func(ctx context.Context) (Placement, error) { return r.sources.Place(ctx, a.Target) })
	progress.SecretsOf(ctx).Hide(slices.Collect(maps.Values(placed.Credentials))...)
	if err != nil {
		return a, fault.OrStopped(ctx, fault.Because(fault.InitFailed, err, "the host's backend has no place for %q", a.Target.Host))
	}
	a.Backend = backend.Config{Type: placed.Backend.Type, Settings: maps.Clone(placed.Backend.Settings)}
	a.PrivateDirs = placed.PrivateDirs
	maps.Copy(a.Env, placed.Credentials)
	return a, placed.check(a.Target.Workspace)
}

func (p Placement) check(workspace string) error {
	var failures []error
	refuse := func(format string, args ...any) {
		failures = append(failures, fault.New(fault.InvalidRequest, "the host's backend "+format, args...))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Credentials)) {
		if why := EnvNameFault(name); why != "" {
			refuse("sets %q, which %s", name, why)
		}
	}
	if _, err := module.BackendSettings(p.Backend.Settings, backend.IsText); err != nil {
		refuse("has a wrong setting: %v", err)
	}
	place := "path"
	if workspace != spec.DefaultWorkspace {
		place = "workspace_dir"
	}
	if kind := p.Backend.Type; !hclsyntax.ValidIdentifier(kind) || slices.Contains([]string{"cloud", "remote", "inmem"}, kind) {
		refuse("has the type %q, but must have one that only stores state, and for good, such as s3", kind)
	} else if kind == "local" && !filepath.IsAbs(p.Backend.Settings[place]) {
		refuse("is local and has no absolute %s, so its state would be deleted with the work directory", place)
	}
	return errors.Join(failures...)
}

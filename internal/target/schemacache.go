package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/plan"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/schemacache"
	"github.com/manent-deployer/tfdeploy/internal/tf"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// SchemaCache says which providers' schemas are served from the cache. The zero value is none.
type SchemaCache struct {
	On bool
	// AnySize lets tests use providers that are too small to gain.
	AnySize bool
}

// errSpoiled means that a command ran through the schema cache, and its work is void.
var errSpoiled = errors.New("the command's work is void")

// A relay runs a session's commands through the schema cache.
type relay struct{ *Session }

func (s *Session) relay() relay { return relay{s} }

// plan is the engine's plan, through the schema cache where that can be used.
func (s relay) plan(ctx context.Context, cmd tf.Plan) (reported tf.Planned, err error) {
	err = s.run(ctx, "plan", func(cli tf.CLI) error {
		reported, err = cli.Plan(ctx, cmd)
		return err
	})
	return reported, err
}

// show gets the JSON form of a plan that is never applied. What a guard sees owes nothing to the cache.
func (s relay) show(ctx context.Context, planned plan.Planned) error {
	if s.shown == planned.Dir {
		return nil
	}
	err := s.run(ctx, "show", func(cli tf.CLI) error { return cli.Show(ctx, tf.Show{Plan: planned.File(), Out: s.shownPath()}) })
	if err == nil {
		s.shown = planned.Dir
	} else if errors.Is(err, errSpoiled) {
		return nil
	}
	return err
}

// run runs a command through the cache, or directly if that is off or cannot
// start. A failure that a direct run might not share is errSpoiled.
func (s relay) run(ctx context.Context, name string, command func(tf.CLI) error) error {
	if !s.fleet.SchemaCache.On {
		return command(s.CLI)
	}
	bypass := func(reason error) {
		progress.Log(ctx).InfoContext(ctx, "tfdeploy: schema cache bypassed", "command", name, "reason", progress.SecretsOf(ctx).Message(reason.Error()))
	}
	started, err := s.start(ctx)
	if err != nil {
		if !errors.Is(err, schemacache.ErrNoGain) {
			bypass(err)
		}
		return command(s.CLI)
	}
	err = command(s.CLI.With(started.Env()).Once())
	doubt, failure := started.Close(), tf.Failed(err)
	switch {
	case err != nil && (failure == nil || failure.Fault.Code == fault.StateLocked || len(s.sensitiveOutputs(err, nil)) > 0):
		return err
	case doubt == nil && err != nil:
		doubt = fmt.Errorf("the engine failed (%s)", failure.Outcome.Ending)
	case doubt == nil:
		progress.Log(ctx).DebugContext(ctx, "tfdeploy: schema cache used", "command", name, "schemas", started.Served())
		return nil
	}
	bypass(doubt)
	return errSpoiled
}

// start counts against the target's timeout, since it may wait for a provider.
func (s relay) start(ctx context.Context) (started *schemacache.Relay, err error) {
	if err := s.CLI.Check(ctx); err != nil {
		return nil, err
	}
	config := schemacache.Config{
		Env: s.CLI.Env, Dir: s.CLI.Dir, SocketDir: s.Box.Path(), Store: s.fleet.Bundle.Site.Cache, AnySize: s.fleet.SchemaCache.AnySize,
		Types: func() ([]string, error) { return s.typesInUse(ctx) },
	}
	for _, p := range s.Providers {
		// A lock file has hashes for several packages; the stamp tells which this is.
		stamp, err := tree.Stamp(p.PackageDir())
		if err != nil {
			return nil, err
		}
		config.Providers = append(config.Providers, schemacache.Provider{Address: p.Address, Dir: p.PackageDir(), Hash: fmt.Sprint(p.Hashes, stamp), Size: p.Size})
	}
	s.CLI.Budget.Spend(ctx, func(ctx context.Context) { started, err = schemacache.Start(ctx, config) })
	return started, err
}

// typesInUse names the types of the module, its children and the state, among other words.
func (s relay) typesInUse(ctx context.Context) ([]string, error) {
	addresses, err := s.CLI.Once().Addresses(ctx)
	return slices.Concat(s.Modules.Types, strings.Split(strings.Join(addresses, "."), ".")), err
}

package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/schemacache"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// WithSchemaCache makes plans with large providers, such as AWS's, several times
// faster, by keeping their schemas in the cache directory and showing the engine
// only the types in use. A plan that fails so is made again in the usual way, and
// an apply never uses the cache. It is off by default.
func WithSchemaCache() Option {
	return func(s *settings) error { s.schemaCache.on = true; return nil }
}

type schemaCacheSettings struct {
	on      bool
	anySize bool // lets tests use small providers
}

// errSpoiled means that a command ran through the schema cache, and its work is void.
var errSpoiled = errors.New("the command's work is void")

// executeCached is execute for a plan, or for the show of one that is never applied.
// The cache may cost time but never changes a result, so no failure with it is final.
func (r *run) executeCached(ctx context.Context, cmd engine.Command) (*engine.Outcome, error) {
	if !r.call.schemaCache.on {
		return r.execute(ctx, cmd)
	}
	outcome, err := r.attemptRelayed(ctx, cmd)
	if _, final := errors.AsType[*Error](err); final || err == nil {
		return outcome, err
	}
	if !errors.Is(err, schemacache.ErrNoGain) {
		r.call.logger.InfoContext(ctx, "tfdeploy: schema cache bypassed", "target", r.host, "command", cmd.Args[0], "reason", r.call.clean(err.Error()))
	}
	if errors.Is(err, errSpoiled) && cmd.Args[0] == "plan" {
		if err := r.openToPlan(ctx); err != nil { // The first plan may have written files.
			return nil, err
		}
	}
	return r.execute(ctx, cmd)
}

// attemptRelayed returns an [*Error] only for what would stop a direct run as well.
func (r *run) attemptRelayed(ctx context.Context, cmd engine.Command) (*engine.Outcome, error) {
	relay, err := r.startRelay(ctx)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(slices.Clip(cmd.Env), relay.Env())
	outcome, err := r.attempt(ctx, cmd)
	doubt := relay.Close()
	switch {
	case err != nil:
		return nil, err
	case outcome.Interrupts > 0 || outcome.HeldLock() != nil:
		return outcome, r.failure(ctx, outcome)
	case doubt != nil:
		return nil, fmt.Errorf("%w: %w", errSpoiled, doubt)
	case !succeeded(cmd, outcome):
		return nil, fmt.Errorf("%w: the engine failed (%s)", errSpoiled, outcome.Ending)
	}
	r.call.logger.DebugContext(ctx, "tfdeploy: schema cache used", "target", r.host, "command", cmd.Args[0], "schemas", relay.Served())
	return outcome, nil
}

// startRelay counts against the target's timeout, since it may wait for a provider.
func (r *run) startRelay(ctx context.Context) (*schemacache.Relay, error) {
	config := schemacache.Config{
		Env: r.environ(), Dir: r.moduleDir(), SocketDir: string(r.box()),
		Store: r.call.cache, AnySize: r.call.schemaCache.anySize,
		Types: func() ([]string, error) { return r.typesInUse(ctx) },
	}
	for _, p := range r.providers {
		// A lock file has hashes for several packages; the stamp tells which this is.
		stamp, err := tree.Stamp(p.PackageDir())
		if err != nil || !p.Intact() {
			return nil, r.tampered("provider "+p.Address, p.PackageDir())
		}
		config.Providers = append(config.Providers, schemacache.Provider{
			Address: p.Address, Dir: p.PackageDir(), Hash: fmt.Sprint(p.Hashes, stamp), Size: p.Size,
		})
	}
	deadline := time.Now().Add(r.budget)
	defer func() { r.budget = time.Until(deadline) }()
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return schemacache.Start(limited, config)
}

// typesInUse names the types of the module, its children and the state, among other words.
func (r *run) typesInUse(ctx context.Context) (types []string, err error) {
	if r.types != nil {
		return r.types, nil
	}
	usage := &r.call.usage
	if usage.DynamicCalls {
		if usage, err = module.Survey(r.moduleDir(), r.box().path(modulesDir), r.call.program.IsTofu()); err != nil {
			return nil, err
		}
	}
	outcome, err := r.attempt(ctx, engine.Command{Args: []string{"state", "list", "-no-color"}, Grace: r.call.grace})
	if err != nil {
		return nil, err
	}
	// It fails if there is no state yet. Any other failure is the plan's to report.
	addresses, err := os.ReadFile(outcome.Stdout)
	if err != nil {
		return nil, err
	}
	r.types = slices.Concat(usage.Types, strings.FieldsFunc(string(addresses), func(c rune) bool { return c == '.' || unicode.IsSpace(c) }))
	return r.types, nil
}

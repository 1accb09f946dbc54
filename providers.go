package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/provider"
)

// A providerSet is the verified providers that a call's runs may use.
type providerSet struct {
	// pinned says that a lock file decides. Otherwise each init may add to the
	// set, one at a time, so that all targets get the same versions.
	pinned   bool
	choosing sync.Mutex

	mu   sync.Mutex
	held []*provider.Provider
	// spare has why a provider is absent that only some state might need.
	spare map[string]error
}

func (s *providerSet) all() []*provider.Provider {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}

func (s *providerSet) addresses() []string { return addressesOf(s.all()) }

func addressesOf(providers []*provider.Provider) []string {
	var addresses []string
	for _, p := range providers {
		addresses = append(addresses, p.Address)
	}
	return addresses
}

// planMemory estimates what one plan needs. The larger a provider, the larger
// its schema: with AWS's 1.3 GB, engine and provider together near 1 GB for a
// small state, which leaves room for a large one.
func (s *providerSet) planMemory() int64 {
	bytes := int64(200 << 20)
	for _, p := range s.all() {
		bytes += p.Size
	}
	return bytes
}

func (s *providerSet) release() {
	for _, p := range s.all() {
		p.Release()
	}
}

// gatherProviders gets the providers that the lock file or the sealed plan names into the set.
func (c *call) gatherProviders(ctx context.Context, scout *run) error {
	a := &c.artifact
	if c.providers.pinned = a.hasLocks || c.sealed != nil; c.sealed != nil {
		return c.installProviders(ctx, scout, c.sealed.Providers, func(module.Lock) bool { return true })
	} else if !a.hasLocks {
		return nil
	}
	required := c.usage.Providers
	var failures []error
	for _, address := range required {
		if !slices.ContainsFunc(a.locks, func(l module.Lock) bool { return l.Address == address }) {
			failures = append(failures, c.unlocked(address, "the module"))
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	isRequired := func(l module.Lock) bool { return slices.Contains(required, l.Address) }
	locks := slices.DeleteFunc(slices.Clone(a.locks), func(l module.Lock) bool { return c.isForeign(l) && !isRequired(l) })
	return c.installProviders(ctx, scout, locks, isRequired)
}

// installProviders gets locked providers into the set. One that is not required
// is there for the states that still have its objects, and only they miss it.
func (c *call) installProviders(ctx context.Context, scout *run, locks []module.Lock, required func(module.Lock) bool) error {
	for _, lock := range locks {
		err := c.holdProvider(ctx, lock, func(scratch string) (string, error) { return scout.installProvider(ctx, lock, scratch) })
		if err != nil && (required(lock) || ctx.Err() != nil) {
			return err
		} else if err != nil {
			put(&c.providers.spare, lock.Address, err)
		}
	}
	return nil
}

func (c *call) holdProvider(ctx context.Context, lock module.Lock, install provider.Installer) error {
	p, err := provider.Get(ctx, c.cache, lock, install)
	if errors.Is(err, provider.ErrChecksum) {
		return c.checksumMismatch(lock)
	} else if err != nil {
		return err
	}
	c.providers.mu.Lock()
	defer c.providers.mu.Unlock()
	c.providers.held = append(c.providers.held, p)
	return nil
}

// installProvider has the engine fetch and verify one provider, for a module that needs nothing else.
func (r *run) installProvider(ctx context.Context, lock module.Lock, scratch string) (dataDir string, err error) {
	const bundled = "terraform.d" // where an artifact may bring its own providers
	locks, dataDir := []module.Lock{lock}, filepath.Join(scratch, "data")
	if err := errors.Join(
		os.Mkdir(scratch, 0o700),
		os.WriteFile(filepath.Join(scratch, "main.tf"), module.Requiring(locks), 0o600),
		os.WriteFile(filepath.Join(scratch, module.LockFile), module.LockFileOf(locks), 0o600),
		copyIfAny(filepath.Join(r.moduleDir(), bundled), filepath.Join(scratch, bundled)),
	); err != nil {
		return "", err
	}
	args := []string{"init", "-json", "-input=false", "-backend=false"}
	// OpenTofu insists on rewriting an entry of Terraform's registry. It checks the hashes all the same.
	if !r.call.isForeign(lock) {
		args = append(args, "-lockfile=readonly")
	}
	outcome, err := r.execute(ctx, engine.Command{Args: args, Dir: scratch, Env: []string{"TF_DATA_DIR=" + dataDir, "TF_ENCRYPTION="}})
	if outcome != nil && outcome.ChecksumMismatch() {
		return "", provider.ErrChecksum
	}
	return dataDir, err
}

// adoptProviders takes into the set what init chose for a module without a lock file.
func (r *run) adoptProviders(ctx context.Context) error {
	locks, err := module.ReadLocks(filepath.Join(r.moduleDir(), module.LockFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, lock := range locks {
		err = errors.Join(err, r.call.holdProvider(ctx, lock, func(string) (string, error) { return r.box().path(dataDir), nil }))
	}
	return err
}

// borrowProviders gives the sandbox the call's providers. A plan keeps to those it was made with.
func (r *run) borrowProviders() error {
	if r.result.Status != StatusPlanned {
		r.providers = r.call.providers.all()
	}
	return provider.Lend(r.providers, r.moduleDir(), r.box().path(dataDir))
}

// providerFailure blames the lock file for a failed command, if it is at fault.
func (r *run) providerFailure(outcome *engine.Outcome) *Error {
	c := r.call
	if !c.providers.pinned || r.phase == PhasePrepare {
		return nil
	}
	if address := outcome.MissingProvider(); address != "" {
		if errs := Errors(c.providers.spare[address]); len(errs) > 0 {
			return errs[0]
		}
		return c.unlocked(address, "this target's state or module")
	}
	if outcome.InconsistentLocks() {
		return r.quote(newError(CodeLockFile, "the lock file does not fit the module's requirements"), outcome,
			"delete the entries that are out of date, "+c.lockAdvice())
	}
	return nil
}

func (c *call) isForeign(lock module.Lock) bool {
	return strings.HasPrefix(lock.Address, module.DefaultRegistry(!c.program.IsTofu())+"/")
}

func (c *call) unlocked(address, needer string) *Error {
	_, name, _ := strings.Cut(address, "/")
	if slices.ContainsFunc(c.artifact.locks, func(l module.Lock) bool { return c.isForeign(l) && strings.HasSuffix(l.Address, "/"+name) }) {
		return newError(CodeLockFile, "the lock file was written by the other engine, and has no entry for %s, which %s needs\n%s",
			address, c.program.Product, c.lockAdvice())
	}
	return newError(CodeLockFile, "the lock file has no entry for provider %s, which %s needs\nkeep it in required_providers, %s",
		address, needer, c.lockAdvice())
}

func (c *call) checksumMismatch(lock module.Lock) *Error {
	return newError(CodeLockFile, "provider %s %s for %s matches no checksum in the lock file, and was not run\n"+
		"if the lock file was made for another platform, %s; otherwise the package was changed at its source",
		lock.Address, lock.Version, provider.Platform, c.lockAdvice())
}

func (c *call) lockAdvice() string {
	return fmt.Sprintf("run `%s providers lock -platform=%s` in the module, and pack it again", c.program.Command(), provider.Platform)
}

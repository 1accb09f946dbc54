package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/bundle"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/provider"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/tf"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// Timeout bounds the engine's work on one copy of the files.
const Timeout = time.Hour

// An Engine works on copies of the staged files, so that what it leaves behind is not packed.
type Engine struct {
	Site    *sandbox.Site
	Program tf.Program
	Env     map[string]string
}

func (e Engine) checkOut(dir, moduleDir string) (sandbox.Box, tf.CLI, error) {
	box, err := e.Site.NewBox(moduleDir)
	if err == nil {
		err = errors.Join(tree.Copy(dir, box.Path(sandbox.Source)), module.RemoveDistractions(box.ModuleDir()))
	}
	cli := box.CLI(e.Program, &tf.Budget{Limit: Timeout})
	for name, value := range e.Env {
		cli = cli.With(name + "=" + value)
	}
	return box, cli, err
}

// Fetch gets the remote child modules, if there are any.
func (e Engine) Fetch(ctx context.Context, m Inspected) (Fetched, error) {
	if !m.HasRemote {
		return Fetched{}, nil
	}
	box, cli, err := e.checkOut(m.Dir, m.ModuleDir)
	if err == nil {
		err = bundle.NotInstalled(cli.Get(ctx), "the child modules")
	}
	return Fetched{WorkingDir: box.ModuleDir(), ModulesDir: box.Path(sandbox.Modules)}, err
}

// A verifier has a copy of one artifact.
type verifier struct {
	cli    tf.CLI
	mirror string
	own    bundle.LockFile
	// platforms are those that the lock file must cover, besides this machine's.
	platforms []string
}

// Verify has the engine validate what is packed, and checks or writes the lock file.
func (e Engine) Verify(ctx context.Context, artifact Artifact, platforms []string) error {
	box, cli, err := e.checkOut(artifact.Dir, artifact.ModuleDir)
	defer box.Remove()
	if err != nil {
		return err
	}
	v := verifier{cli: cli, mirror: e.Site.Mirror, own: bundle.LockFile{Program: e.Program}, platforms: slices.Compact(slices.Sorted(slices.Values(platforms)))}
	if locks, err := module.ReadLocks(v.lockPath()); err == nil {
		v.own.Locks = append([]module.Lock{}, locks...)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.LockFile, "the lock file cannot be read: %v", err).Advise("fix it, or delete it to have one written")
	}
	needed, err := v.install(ctx)
	if err != nil {
		return err
	}
	if err := v.checkPinned(needed); err != nil { // before validation, which runs the providers
		return err
	}
	if errs, advice, err := cli.Validate(ctx); err != nil {
		return err
	} else if len(errs) > 0 {
		return &Error{Cause: "its module is not valid", Diagnostics: errs, Advice: advice}
	}
	if v.own.Locks != nil {
		return v.checkPlatforms(ctx, needed)
	}
	return v.writeLocks(ctx, needed, artifact)
}

func (v verifier) lockPath() string { return filepath.Join(v.cli.Dir, module.LockFile) }

// install fetches modules and providers without a backend, and returns the providers.
func (v verifier) install(ctx context.Context) ([]module.Lock, error) {
	if err := v.cli.Install(ctx, tf.Install{}); err != nil {
		return nil, v.explain(err)
	}
	locks, err := module.ReadLocks(v.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return locks, err
}

func (v verifier) explain(err error) error {
	failure := tf.Failed(err)
	if failure == nil || failure.Outcome.Transient() || failure.Outcome.UnmetVersion() {
		return err
	}
	switch outcome := failure.Outcome; {
	case outcome.ChecksumMismatch():
		return tf.Quote(fault.New(fault.LockFile, "a provider for %s matches no checksum in the lock file, and was not run", provider.Platform), outcome).
			Advise("if the lock file was made for another platform, " + v.own.Advice())
	case outcome.InconsistentLocks():
		return v.own.Unfit(failure)
	case slices.ContainsFunc(outcome.Errors, inModule):
		outcome.Errors = slices.DeleteFunc(outcome.Errors, func(d tf.Diagnostic) bool { return !inModule(d) })
		return &Error{Cause: "its module cannot be initialized", Diagnostics: tf.Quote(new(fault.Error), outcome).Diagnostics}
	}
	return bundle.NotInstalled(err, "the child modules or providers")
}

func inModule(d tf.Diagnostic) bool { return d.Range.Filename != "" }

func (v verifier) checkPinned(needed []module.Lock) (err error) {
	if v.own.Locks == nil {
		return nil
	}
	for _, lock := range Unpinned(v.own.Locks, needed) {
		err = errors.Join(err, v.own.Unlocked(lock.Address, "the module"))
	}
	return err
}

// checkPlatforms never mends: `providers lock` adds the checksum of whatever it
// is served, and that is for the module's authors to review.
func (v verifier) checkPlatforms(ctx context.Context, needed []module.Lock) error {
	var failures []error
	for _, platform := range v.platforms {
		if platform == provider.Platform || len(needed) == 0 { // init has checked this machine's
			continue
		}
		served, err := v.relock(ctx, needed, platform)
		if err != nil {
			return err
		}
		for _, lock := range Uncovered(v.own.Locks, served) {
			failures = append(failures, fault.New(fault.LockFile, "the lock file has no checksum of provider %s %s for %s", lock.Address, lock.Version, platform).
				Advise(fmt.Sprintf("run `%s providers lock -platform=%s` in the module, and pack it again", v.cli.Program.Command(), strings.Join(v.platforms, " -platform="))))
		}
	}
	return errors.Join(failures...)
}

func (v verifier) writeLocks(ctx context.Context, needed []module.Lock, artifact Artifact) error {
	if len(needed) == 0 {
		return artifact.AddLockFile(nil)
	}
	if len(v.platforms) > 0 {
		if _, err := v.relock(ctx, needed, v.platforms...); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(v.lockPath())
	if err != nil {
		return err
	}
	return artifact.AddLockFile(content)
}

// relock has the engine lock the same versions for these platforms alone.
func (v verifier) relock(ctx context.Context, locks []module.Lock, platforms ...string) ([]module.Lock, error) {
	if err := tree.WriteFile(v.lockPath(), VersionsOnly(locks)); err != nil {
		return nil, err
	}
	if err := v.cli.LockProviders(ctx, tf.LockProviders{Platforms: platforms, Mirror: v.mirror}); err != nil {
		return nil, err
	}
	return module.ReadLocks(v.lockPath())
}

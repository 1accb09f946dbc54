package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acarl005/stripansi"
	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/pack"
	"github.com/manent-deployer/tfdeploy/internal/provider"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// checkOutStaged gives the engine a fresh copy, so that what it leaves behind is not packed.
func (p *packing) checkOutStaged(dir string) error {
	box := p.box()
	if err := errors.Join(tree.Remove(string(box)), box.create(p.call.providerMirror), tree.Copy(dir, box.path(sourceDir))); err != nil {
		return err
	}
	return module.RemoveDistractions(p.moduleDir())
}

func (p *packing) fetchChildren(ctx context.Context, m pack.Inspected) (pack.Fetched, error) {
	if !m.HasRemote {
		return pack.Fetched{}, nil
	}
	if err := p.checkOutStaged(m.Dir); err != nil {
		return pack.Fetched{}, err
	}
	_, err := p.execute(ctx, engine.Command{Args: []string{"get", "-no-color"}})
	return pack.Fetched{WorkingDir: p.moduleDir(), ModulesDir: p.box().path(modulesDir)}, err
}

// verify has the engine validate what is packed, and checks or writes the lock file.
func (p *packing) verify(ctx context.Context, artifact pack.Artifact) error {
	if err := p.checkOutStaged(artifact.Dir); err != nil {
		return err
	}
	needed, err := p.install(ctx)
	if err != nil {
		return err
	}
	// Before validation, which runs the providers.
	if err := p.checkPinned(needed); err != nil {
		return err
	}
	tf, err := p.terraformExec()
	if err != nil {
		return err
	}
	if err := p.validateModule(ctx, tf); err != nil {
		return err
	} else if p.call.artifact.hasLocks {
		return p.checkPlatforms(ctx, tf, needed)
	}
	return p.writeLocks(ctx, tf, needed, artifact)
}

func (p *packing) lockPath() string { return filepath.Join(p.moduleDir(), module.LockFile) }

// install fetches modules and providers without a backend, and returns the providers.
func (p *packing) install(ctx context.Context) ([]module.Lock, error) {
	outcome, err := p.execute(ctx, engine.Command{Args: []string{"init", "-json", "-input=false", "-backend=false"}})
	switch {
	case err == nil:
	case outcome == nil || outcome.Interrupts > 0 || outcome.Transient():
		return nil, err
	case outcome.ChecksumMismatch():
		return nil, p.quote(newError(CodeLockFile, "a provider for %s matches no checksum in the lock file, and was not run", provider.Platform),
			outcome, "if the lock file was made for another platform, "+p.call.lockAdvice())
	case outcome.InconsistentLocks():
		return nil, p.quote(newError(CodeLockFile, "the lock file does not fit the module's requirements"),
			outcome, "delete the entries that are out of date, "+p.call.lockAdvice())
	case slices.ContainsFunc(outcome.Errors, inModule):
		outcome.Errors = slices.DeleteFunc(outcome.Errors, func(d engine.Diagnostic) bool { return !inModule(d) })
		return nil, p.quote(p.refuse("its module cannot be initialized"), outcome, "")
	default:
		return nil, err
	}
	locks, err := module.ReadLocks(p.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return locks, err
}

func inModule(d engine.Diagnostic) bool { return d.Range.Filename != "" }

func (p *packing) terraformExec() (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(p.moduleDir(), p.call.program.Path)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, entry := range p.environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return tf, tf.SetEnv(tfexec.CleanEnv(env))
}

func (p *packing) checkPinned(needed []module.Lock) error {
	if !p.call.artifact.hasLocks {
		return nil
	}
	var failures []error
	for _, lock := range pack.Unpinned(p.call.artifact.locks, needed) {
		failures = append(failures, p.call.unlocked(lock.Address, "the module"))
	}
	return errors.Join(failures...)
}

// checkPlatforms never mends: `providers lock` adds the checksum of whatever it
// is served, and that is for the module's authors to review.
func (p *packing) checkPlatforms(ctx context.Context, tf *tfexec.Terraform, needed []module.Lock) error {
	var failures []error
	for _, platform := range p.platforms() {
		if platform == provider.Platform || len(needed) == 0 { // init has checked this machine's
			continue
		}
		served, err := p.relock(ctx, tf, needed, platform)
		if err != nil {
			return err
		}
		for _, lock := range pack.Uncovered(p.call.artifact.locks, served) {
			failures = append(failures, newError(CodeLockFile, "the lock file has no checksum of provider %s %s for %s\n"+
				"run `%s providers lock -platform=%s` in the module, and pack it again",
				lock.Address, lock.Version, platform, p.call.program.Command(), strings.Join(p.platforms(), " -platform=")))
		}
	}
	return errors.Join(failures...)
}

func (p *packing) writeLocks(ctx context.Context, tf *tfexec.Terraform, needed []module.Lock, artifact pack.Artifact) error {
	if len(needed) == 0 {
		return artifact.AddLockFile(nil)
	}
	if len(p.Platforms) > 0 {
		if _, err := p.relock(ctx, tf, needed, p.platforms()...); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(p.lockPath())
	if err != nil {
		return err
	}
	return artifact.AddLockFile(content)
}

func (p *packing) platforms() []string {
	return slices.Compact(slices.Sorted(slices.Values(p.Platforms)))
}

// relock has the engine lock the same versions for these platforms alone.
func (p *packing) relock(ctx context.Context, tf *tfexec.Terraform, locks []module.Lock, platforms ...string) ([]module.Lock, error) {
	if err := tree.WriteFile(p.lockPath(), pack.VersionsOnly(locks)); err != nil {
		return nil, err
	}
	var options []tfexec.ProvidersLockOption
	// This command ignores the mirror in the engine's configuration.
	if mirror := p.call.providerMirror; filepath.IsAbs(mirror) {
		options = append(options, tfexec.FSMirror(mirror))
	} else if mirror != "" {
		options = append(options, tfexec.NetMirror(mirror))
	}
	for _, platform := range platforms {
		options = append(options, tfexec.Platform(platform))
	}
	if err := tf.ProvidersLock(ctx, options...); err != nil {
		return nil, p.execFailure(ctx, CodeLockFile, fmt.Sprintf("the providers cannot be locked for %s", strings.Join(platforms, ", ")), err)
	}
	return module.ReadLocks(p.lockPath())
}

func (p *packing) validateModule(ctx context.Context, tf *tfexec.Terraform) error {
	verdict, err := tf.Validate(ctx)
	if err != nil {
		return p.execFailure(ctx, CodeInitFailed, "the module could not be validated", err)
	} else if verdict.Valid {
		return nil
	}
	outcome := new(engine.Outcome)
	for _, d := range verdict.Diagnostics {
		if d.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		diagnostic := engine.Diagnostic{Summary: d.Summary, Detail: d.Detail}
		if d.Range != nil {
			diagnostic.Range = *d.Range
		}
		outcome.Errors = append(outcome.Errors, diagnostic)
	}
	return p.quote(p.refuse("its module is not valid"), outcome, p.causeAdvice(outcome))
}

// execFailure explains an error of terraform-exec, which ends with the engine's own words.
func (p *packing) execFailure(ctx context.Context, code Code, message string, err error) *Error {
	if ctx.Err() != nil { // first, because such an error may panic when it is printed
		return stopped(ctx, "")
	}
	// terraform-exec cannot give `providers lock` the flag -no-color.
	plain := strings.NewReplacer("╷", "", "│ ", "", "╵", "").Replace(stripansi.Strip(err.Error()))
	ending, said, _ := strings.Cut(plain, "\n")
	outcome := &engine.Outcome{Stream: engine.Stream{Errors: []engine.Diagnostic{{Summary: ending, Detail: said}}}}
	e := newError(code, "%s", message)
	if outcome.Transient() {
		e.Code, e.Retryable = CodeInitFailed, true
	}
	return p.quote(e, outcome, "")
}

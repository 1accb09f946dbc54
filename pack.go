package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/pack"
)

var platformName = regexp.MustCompile(`^[a-z0-9]+_[a-z0-9]+$`)

// PackOptions adjust [Deployer.Pack].
type PackOptions struct {
	// ModuleDir is the root module's place in the directory. By default it is
	// found, as in an artifact. Deploys need the same [Params.ModuleDir].
	ModuleDir string
	// Platforms are those that the lock file must cover, such as "linux_arm64".
	// The default is this machine's.
	Platforms []string
	// LeftOut is told of each thing that is left out unasked, also if Pack then
	// fails. The deployer's logger is told in any case.
	LeftOut func(Omission)
}

// An Omission is something that [Deployer.Pack] has left out.
type Omission struct {
	// Name is a file, a directory with a trailing slash, or a child module's address.
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Pack writes an artifact of dir to w, and returns its SHA-256. It changes
// nothing in dir, and writes nothing to w until the engine has validated the module.
//
// Remote child modules are fetched and packed. A lock file is checked and packed
// as it is. Without one, the artifact gets one with the newest providers that the
// module allows. The same files, with the same permissions, give the same bytes.
//
// Left out are what .terraformignore lists, what git ignores, and states, plans,
// private keys and earlier artifacts of any name. If the engine would load a file
// that is left out, .terraformignore must list or keep it. A link or a local
// module that leads outside dir is an error.
func (d *Deployer) Pack(ctx context.Context, dir string, w io.Writer, opts PackOptions) (sha256 string, err error) {
	c := d.newCall(Request{}, toWatch)
	defer c.close()
	p := &packing{run: c.newRun("pack", inputs{}), PackOptions: opts, source: dir, out: w}
	c.runs = []*run{p.run}
	_, err = c.do(ctx, "pack", p.checkArguments, c.makeDir, c.resolveSecrets, p.pack)
	return c.artifact.sha256, err
}

// A packing is one call of Pack.
type packing struct {
	*run
	PackOptions
	source string
	out    io.Writer
}

func (p *packing) pack(ctx context.Context) error {
	staged, err := pack.Stage(ctx, p.source, filepath.Join(p.call.dir.Path, "staged"), p.stageOptions())
	if err != nil {
		return p.explain(err)
	}
	p.tell(staged.LeftOut)
	inspected, err := p.inspect(ctx, staged)
	if err != nil {
		return err
	}
	fetched, err := p.fetchChildren(ctx, inspected)
	if err != nil {
		return err
	}
	artifact, err := inspected.Vendor(ctx, fetched)
	if err != nil {
		return p.explain(err)
	}
	p.tell(artifact.NotVendored)
	if err := p.verify(ctx, artifact); err != nil {
		return err
	}
	if p.call.artifact.sha256, err = artifact.Write(ctx, p.out); err != nil {
		return orStopped(ctx, unavailable(CodeArtifactUnavailable, err, "the artifact could not be written"))
	}
	return nil
}

func (p *packing) tell(omissions []pack.Omission) {
	for _, o := range omissions {
		p.call.logger.Warn("tfdeploy: left out of the artifact", "name", o.Name, "reason", o.Reason)
		if p.LeftOut != nil {
			p.LeftOut(Omission(o))
		}
	}
}

// explain passes on the machine's own failures, such as a full disk.
func (p *packing) explain(err error) error {
	if fault, ok := errors.AsType[*pack.Error](err); ok {
		return p.refuse("%v", fault)
	}
	return err
}

func (p *packing) refuse(format string, args ...any) *Error {
	return newError(CodeInvalidArtifact, "%s was not packed: %s", p.source, fmt.Sprintf(format, args...))
}

func (p *packing) checkArguments(context.Context) error {
	var wrong mistakes
	if info, err := os.Stat(p.source); err != nil {
		wrong.Add("the directory to pack cannot be read: %v", err)
	} else if !info.IsDir() {
		wrong.Add("%s is not a directory; pack the one that holds the module", p.source)
	}
	if p.out == nil {
		wrong.Add("the writer is nil")
	}
	for _, platform := range p.Platforms {
		if !platformName.MatchString(platform) {
			wrong.Add("%q is not a platform, such as linux_amd64 or darwin_arm64", platform)
		}
	}
	return wrong.err()
}

func (p *packing) stageOptions() pack.Options {
	c := p.call
	opts := pack.Options{
		ModuleDir: p.ModuleDir,
		Limits:    archive.Limits{Bytes: c.limits.UnpackedBytes, Entries: c.limits.Entries},
		OwnDirs:   []string{c.dir.Path, c.workDir, c.cacheDir, c.recoveryDir},
	}
	if dir, ok := c.backend.(localBackend); ok {
		opts.OwnDirs = append(opts.OwnDirs, string(dir))
	}
	if file, ok := p.out.(interface{ Stat() (fs.FileInfo, error) }); ok {
		opts.Output, _ = file.Stat() // What has no place on a disk is in no directory.
	}
	return opts
}

// inspect finds the module's engine, and reads the module as a deploy will.
func (p *packing) inspect(ctx context.Context, staged pack.Staged) (pack.Inspected, error) {
	c, a := p.call, &p.call.artifact
	c.enter(ctx, PhasePrepare)
	p.phase, p.span = c.phase, c.span
	query := EngineQuery{CacheDir: c.cacheDir}
	query.OpenTofuVersion, query.TerraformVersion = module.VersionFiles(staged.Dir, staged.ModuleDir)
	if err := c.identifyEngine(ctx, query); err != nil {
		return pack.Inspected{}, err
	}
	inspected, err := staged.Inspect(c.program.IsTofu())
	if err != nil {
		return inspected, p.explain(err)
	}
	c.redactor.Add(inspected.Credentials...)
	a.moduleDir, a.module = staged.ModuleDir, inspected.Module
	a.locks, err = module.ReadLocks(filepath.Join(staged.Dir, staged.ModuleDir, module.LockFile))
	if a.hasLocks = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return inspected, newError(CodeLockFile, "the lock file cannot be read: %v\nmend it, or delete it to have one written", err)
	}
	return inspected, nil
}

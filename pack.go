package tfdeploy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/module"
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
}

// Pack writes an artifact of dir to w, and returns its SHA-256. It changes
// nothing in dir, and writes nothing to w until the engine has validated the module.
//
// A lock file is checked and packed as it is, and the same files then always
// give the same bytes. Without one, the artifact gets one with the newest
// providers that the module allows.
//
// Left out are .terraform, .git, states and plans of any name, what
// .terraformignore lists, w itself if it is a file, and artifacts that Pack
// wrote earlier. A link or a local module that leads outside dir is an error.
func (d *Deployer) Pack(ctx context.Context, dir string, w io.Writer, opts PackOptions) (sha256 string, err error) {
	c := d.newCall(Request{}, toWatch)
	defer c.close()
	p := &packing{run: c.newRun("pack", inputs{}), PackOptions: opts, source: dir, out: w}
	c.runs = []*run{p.run}
	_, err = c.do(ctx, "pack", p.checkArguments, c.makeDir, c.resolveSecrets, p.stage, p.inspect, p.verify, p.write)
	return c.artifact.sha256, err
}

// A packing is one call of Pack. The engine works on a copy of the staged
// files, so what it checks is what is packed, and what it leaves behind is not.
type packing struct {
	*run
	PackOptions
	source string
	out    io.Writer
}

func (p *packing) staged(parts ...string) string {
	return filepath.Join(p.call.dir.Path, "staged", filepath.Join(parts...))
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

// stage copies the wanted files by way of an archive, which holds them to the
// rules and limits of a deploy.
func (p *packing) stage(ctx context.Context) error {
	keep, err := p.filter()
	if err != nil {
		return p.refuse("%v", err)
	}
	var links []string
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := archive.Write(ctx, writer, p.source, func(name string, entry fs.DirEntry) (bool, error) {
			kept, err := keep(name, entry)
			if kept && entry.Type() == fs.ModeSymlink {
				links = append(links, name)
			}
			return kept, err
		})
		writer.CloseWithError(err)
		written <- err
	}()
	limits := p.call.limits
	err = archive.Extract(ctx, reader, p.staged(), archive.Limits{Bytes: limits.UnpackedBytes, Entries: limits.Entries})
	reader.Close()
	sourceErr := <-written
	if _, fault := errors.AsType[*archive.Error](err); fault || err != nil && errors.Is(err, sourceErr) {
		return orStopped(ctx, p.refuse("%v", err))
	} else if err != nil {
		return err
	}
	for _, name := range links {
		_, before := os.Stat(filepath.Join(p.source, name))
		if _, after := os.Stat(p.staged(name)); before == nil && after != nil {
			return p.refuse("the link %q leads to something that is left out; keep both or neither", name)
		}
	}
	return nil
}

// filter leaves out what does not belong in an artifact, and what is the deployer's own.
func (p *packing) filter() (archive.Filter, error) {
	source, err := module.OpenSource(p.source)
	if err != nil {
		return nil, err
	}
	var own []fs.FileInfo
	for _, dir := range []string{p.call.dir.Path, p.call.workDir, p.call.cacheDir, p.call.recoveryDir} {
		if info, err := os.Stat(dir); err == nil {
			own = append(own, info)
		}
	}
	if file, ok := p.out.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil {
			own = append(own, info)
		}
	}
	return func(name string, entry fs.DirEntry) (bool, error) {
		info, err := entry.Info()
		switch isOwn := slices.ContainsFunc(own, func(o fs.FileInfo) bool { return os.SameFile(o, info) }); {
		case err != nil, isOwn && !entry.IsDir():
			return false, err
		case isOwn:
			return false, fs.SkipDir
		case entry.Type().IsRegular() && archive.WasWritten(filepath.Join(p.source, name)):
			return false, nil
		}
		return source.Keep(name, entry)
	}, nil
}

// inspect finds the module and its engine, and reads the module as a deploy will.
func (p *packing) inspect(ctx context.Context) (err error) {
	c, a := p.call, &p.call.artifact
	if a.moduleDir, err = module.Find(p.staged(), p.ModuleDir); err != nil {
		return p.refuse("%v", err)
	}
	c.enter(ctx, PhasePrepare)
	p.phase, p.span = c.phase, c.span
	query := EngineQuery{CacheDir: c.cacheDir}
	query.OpenTofuVersion, query.TerraformVersion = module.VersionFiles(p.staged(), a.moduleDir)
	if err := c.identifyEngine(ctx, query); err != nil {
		return err
	}
	if a.module, err = module.Load(p.staged(a.moduleDir), c.program.IsTofu()); err == nil {
		err = a.module.CheckInside(p.staged(), a.moduleDir, c.program.IsTofu())
	}
	if err != nil {
		return p.refuse("%v", err)
	}
	a.locks, err = module.ReadLocks(p.staged(a.moduleDir, module.LockFile))
	if a.hasLocks = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return newError(CodeLockFile, "the lock file cannot be read: %v\nmend it, or delete it to have one written", err)
	}
	return nil
}

func (p *packing) write(ctx context.Context) error {
	sum := sha256.New()
	everything := func(string, fs.DirEntry) (bool, error) { return true, nil }
	if err := archive.Write(ctx, io.MultiWriter(p.out, sum), p.staged(), everything); err != nil {
		return orStopped(ctx, unavailable(CodeArtifactUnavailable, err, "the artifact could not be written"))
	}
	p.call.artifact.sha256 = hex.EncodeToString(sum.Sum(nil))
	return nil
}

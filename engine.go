package tfdeploy

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// An Engine finds the OpenTofu or Terraform program, 1.9 or later, to run.
// Package install has engines that are pinned to a version.
type Engine interface {
	// Find returns the program's absolute path. It is asked once a call, and
	// again after a transient failure.
	Find(ctx context.Context, query EngineQuery) (path string, err error)
}

// An EngineQuery is what an [Engine] may take into account.
type EngineQuery struct {
	// CacheDir is the deployer's cache directory.
	CacheDir string
	// OpenTofuVersion and TerraformVersion are the contents of the artifact's
	// .opentofu-version and .terraform-version, if it has them. They come from
	// the artifact's authors, and are not checked.
	OpenTofuVersion  string
	TerraformVersion string
}

// Binary is the engine at an absolute path, or of this name on the host's PATH.
func Binary(name string) Engine { return binary(name) }

type binary string

func (b binary) Find(context.Context, EngineQuery) (string, error) {
	path, err := exec.LookPath(string(b))
	if err != nil {
		return "", fmt.Errorf("%w; install it, give its absolute path, or pin a version to download", err)
	}
	return filepath.Abs(path)
}

func (c *call) findEngine(ctx context.Context) error {
	c.enter(ctx, PhasePrepare)
	query := EngineQuery{CacheDir: c.cacheDir}
	query.OpenTofuVersion, query.TerraformVersion = module.VersionFiles(c.artifact.entry.Dir, c.artifact.modulePath())
	if err := c.identifyEngine(ctx, query); err != nil {
		return err
	}
	if c.sealed != nil && c.sealed.Engine != c.program.String() {
		return mismatch("the engine is %s, but the plan was made with %s", c.program, c.sealed.Engine)
	}
	return nil
}

func (c *call) identifyEngine(ctx context.Context, query EngineQuery) error {
	box := sandbox(filepath.Join(c.dir.Path, "engine"))
	path, err := c.engine.Find(ctx, query)
	for attempt := 0; err != nil && isTransient(err) && backOff(ctx, attempt); attempt++ {
		path, err = c.engine.Find(ctx, query)
	}
	if err == nil {
		err = box.create(c.providerMirror)
	}
	if err == nil {
		cmd := engine.Command{Program: path, Dir: box.home(), Env: box.environ(), LogDir: box.log()}
		c.program, err = engine.Identify(ctx, cmd, c.cache)
	}
	if err != nil {
		return orStopped(ctx, unavailable(CodeEngineUnavailable, err, "there is no engine to run"))
	}
	return nil
}

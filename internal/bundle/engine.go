package bundle

import (
	"context"
	"errors"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// longestSearch bounds finding an engine, which may have to download it.
const longestSearch = time.Hour

// A Finder returns an engine's path, given what the artifact's version files ask for.
type Finder func(ctx context.Context, openTofuVersion, terraformVersion string) (path string, err error)

// FindEngine finds and identifies the engine for the module at dir, in the artifact at root.
func FindEngine(ctx context.Context, site *sandbox.Site, find Finder, root, dir string) (tf.Program, error) {
	progress.Enter(ctx, progress.Prepare)
	openTofu, terraform, err := module.ReadVersionFiles(root, dir)
	if err != nil {
		return tf.Program{}, fault.New(fault.InvalidArtifact, "the artifact is refused: %v", err)
	}
	path, err := tf.Retry(ctx, func() (string, bool, error) {
		path, err := callback.Within(ctx, longestSearch, func(ctx context.Context) (string, error) { return find(ctx, openTofu, terraform) })
		return path, fault.IsTransient(err) && !errors.Is(err, callback.ErrBroken), err
	})
	var program tf.Program
	if err == nil {
		program, err = identify(ctx, site, path)
	}
	if err != nil {
		return program, fault.OrStopped(ctx, fault.Because(fault.EngineUnavailable, err, "there is no engine to run"))
	}
	return program, nil
}

func identify(ctx context.Context, site *sandbox.Site, path string) (tf.Program, error) {
	box, err := site.NewBox("")
	defer box.Remove()
	if err != nil {
		return tf.Program{}, err
	}
	cli := box.CLI(tf.Program{Path: path}, nil)
	cli.Dir = box.Path(sandbox.Home)
	return cli.Identify(ctx, site.Cache)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/dev/tools/toolsdir"
)

type tool interface {
	install(ctx context.Context) error
}

// A program is linked into dir from the first of its sources that has it.
type program struct {
	dir, name, version string
	sources            []source
	optional           bool // outside CI, its tests are skipped without it
}

func (p program) path() string { return toolsdir.Path(p.dir, p.name) }

func (p program) install(ctx context.Context) error {
	path, err := obtain(ctx, p.name, p.version, p.sources)
	if err == nil {
		return symlink(path, p.path())
	}
	if p.optional && os.Getenv("CI") != "true" && ctx.Err() == nil {
		log.Printf("%v\nThe tests that need %s will be skipped.", err, p.name)
		return nil
	}
	return err
}

// obtain returns the path of a file in the store, which has a directory for each
// name and version. The link in it is made last, so an interrupted install starts again.
func obtain(ctx context.Context, name, version string, sources []source) (string, error) {
	store := toolsdir.Path("store", name+"-"+version)
	link := filepath.Join(store, "installed")
	if path, err := filepath.EvalSymlinks(link); err == nil {
		return path, nil
	}
	log.Printf("installing %s", name)
	var failures []error
	for _, source := range sources {
		if err := errors.Join(ctx.Err(), os.RemoveAll(store), os.MkdirAll(store, 0o755)); err != nil {
			return "", err
		}
		path, err := source(ctx, order{name, version, filepath.Join(store, "files")})
		if err == nil {
			return path, symlink(path, link)
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("cannot install %s %s:\n%w", name, version, errors.Join(failures...))
}

// symlink replaces the link in one step, as tests may be using it.
func symlink(target, link string) error {
	fresh := link + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o755), os.RemoveAll(fresh), os.Symlink(target, fresh)); err != nil {
		return err
	}
	return os.Rename(fresh, link)
}

package archive

import (
	"context"
	"io/fs"
	"os"
	"path"
	"strings"
)

// create calls put in name's directory. As in tar, a later entry replaces an earlier one.
func (x *extractor) create(name string, put func(dir *os.Root, base string) error) error {
	if err := x.enter(path.Dir(name)); err != nil {
		return err
	}
	base := path.Base(name)
	err := put(x.current, base)
	if err == nil {
		return nil
	}
	earlier, statErr := x.current.Lstat(base)
	if statErr != nil {
		return err
	}
	if earlier.IsDir() {
		return faultf("the archive has it both as a directory and as a file")
	}
	defer x.leave() // what is replaced may be a link on the way here
	if err := x.current.Remove(base); err != nil {
		return err
	}
	return put(x.current, base)
}

func (x *extractor) enter(dir string) error {
	if x.current != nil && x.currentName == dir {
		return nil
	}
	x.leave()
	resolved, err := x.makeDirs(dir, false)
	if err != nil {
		return err
	}
	x.current, err = x.root.OpenRoot(resolved)
	x.currentName = dir
	return err
}

func (x *extractor) leave() {
	if x.current != nil {
		_ = x.current.Close() // only ever read
		x.current = nil
	}
}

// makeDirs creates a directory and its parents, and returns its path without
// links. One that is listed has been counted already.
func (x *extractor) makeDirs(name string, listed bool) (string, error) {
	resolved, err := resolve(x.root.Name(), name)
	if err != nil {
		return "", err
	}
	dir := "."
	for part := range strings.SplitSeq(resolved, "/") {
		dir = path.Join(dir, part)
		info, err := lstat(x.root.Name(), dir)
		switch {
		case isAbsent(err):
			err = x.makeDir(dir, listed && dir == resolved)
		case err == nil && !info.IsDir():
			err = faultf("the archive has %.200q both as a file and as a directory", dir)
		}
		if err != nil {
			return "", err
		}
	}
	return resolved, nil
}

func (x *extractor) makeDir(dir string, counted bool) error {
	if !counted {
		if err := x.charge(1, 0); err != nil {
			return err
		}
	}
	if err := x.root.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return x.root.Chmod(dir, 0o755)
}

// checkLinks runs last, because a later link can change where an earlier one leads.
func (x *extractor) checkLinks(ctx context.Context) error {
	if !x.hasLinks {
		return nil
	}
	return walk(ctx, x.root.Name(), func(name string, entry fs.DirEntry) error {
		if entry.Type() != fs.ModeSymlink {
			return nil
		}
		_, err := resolve(x.root.Name(), name)
		return blame(name, err)
	})
}

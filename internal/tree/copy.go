package tree

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Copy merges src into dst, replacing what is in the way. Links stay links. If
// dst is a directory already it keeps its own mode, and so stays private.
func Copy(src, dst string) error {
	if err := os.MkdirAll(filepath.Dir(dst), privateDir); err != nil {
		return err
	}
	modes := dirModes{}
	err := walk(src, func(n node) error {
		to := filepath.Join(dst, n.rel)
		if !n.IsDir() {
			return copyLeaf(n, to)
		}
		modes[to] = n.Mode()
		if old, err := os.Lstat(to); err == nil && old.IsDir() && n.rel == "." {
			modes[to] = old.Mode()
		}
		return makeWritableDir(to)
	})
	if err != nil {
		return err
	}
	return modes.apply(os.Chmod)
}

// dirModes holds the modes of directories until these are filled, as some may be read-only.
type dirModes map[string]fs.FileMode

func (m dirModes) apply(chmod func(string, fs.FileMode) error) error {
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(m))) {
		if err := chmod(dir, m[dir]); err != nil {
			return err
		}
	}
	return nil
}

// makeWritableDir puts a directory at path, in place of a file or link.
func makeWritableDir(path string) error {
	if old, err := os.Lstat(path); err == nil {
		if old.IsDir() {
			return os.Chmod(path, old.Mode()|privateDir)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return os.Mkdir(path, privateDir)
}

// copyLeaf copies a file or link.
func copyLeaf(n node, to string) error {
	if n.isSpecial() {
		return errSpecial(n.path)
	}
	if err := Remove(to); err != nil {
		return err
	}
	if n.isLink() {
		target, err := os.Readlink(n.path)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	in, err := os.Open(n.path)
	if err != nil {
		return err
	}
	return errors.Join(createFile(os.OpenFile, to, n.Mode(), in), in.Close())
}

func createFile(open func(string, int, fs.FileMode) (*os.File, error), path string, mode fs.FileMode, content io.Reader) error {
	file, err := open(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateFile)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// CopyIfAny is [Copy] for a source that may be missing.
func CopyIfAny(src, dst string) error {
	if _, err := os.Lstat(src); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return Copy(src, dst)
}

// Package tree copies, compares, archives and removes directory trees. It keeps
// modes exactly, because what the engine makes of a file can depend on them, and
// it never writes through a symbolic link.
package tree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	privateDir  fs.FileMode = 0o700
	privateFile fs.FileMode = 0o600
)

// Remove is os.RemoveAll that also removes read-only directories.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	// Whatever cannot be opened up here is reported by the second attempt.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, privateDir)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Size returns the bytes in the regular files of dir.
func Size(dir string) (int64, error) {
	var size int64
	err := walk(dir, func(n node) error {
		if n.Mode().IsRegular() {
			size += n.Size()
		}
		return nil
	})
	return size, err
}

// MkdirPrivate makes sure that dir exists, belongs to this user and is closed to
// all others.
func MkdirPrivate(dir string) error {
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return err
	case !isOwned(info):
		return fmt.Errorf("%s belongs to another user; give each user a directory of their own", dir)
	case info.Mode().Perm() != privateDir:
		return os.Chmod(dir, privateDir)
	}
	return nil
}

// A node is a file, link or directory in a tree.
type node struct {
	fs.FileInfo
	path string
	rel  string // to the tree's root, which is "."
}

func (n node) isLink() bool { return n.Mode()&fs.ModeSymlink != 0 }

// isSpecial is true of sockets, pipes and devices.
func (n node) isSpecial() bool { return !n.IsDir() && !n.isLink() && !n.Mode().IsRegular() }

func errSpecial(path string) error {
	return fmt.Errorf("%s is not a file, a directory or a symbolic link", path)
}

// walk visits parents before children, in lexical order. Only root may be
// reached through a link.
func walk(root string, visit func(node) error) error {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		rel, err := filepath.Rel(root, path)
		if err != nil {
			return err
		}
		return visit(node{info, path, rel})
	})
}

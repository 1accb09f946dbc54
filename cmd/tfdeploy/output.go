package main

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeAtomically makes path hold all that write writes, or leaves it as it was.
func writeAtomically(path string, perm fs.FileMode, write func(io.Writer) error) error {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	// A rename would put a file in the place of a device such as /dev/null.
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return invalid("cannot write %q: it is not a regular file", path)
	}
	draft := filepath.Join(filepath.Dir(path), ".tfdeploy-"+rand.Text())
	err := create(draft, perm, write)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == draft {
		return invalid("cannot write %s: %v", path, failed.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(draft)
	return os.Rename(draft, path)
}

// writeNew writes a private file that must not exist.
func writeNew(path, text string) error {
	return create(path, 0o600, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// create writes a new file to the disk, and removes it if that fails.
func create(path string, perm fs.FileMode, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

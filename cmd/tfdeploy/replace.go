//go:build !windows

package main

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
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
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(perm))
	if err != nil {
		return cannotWrite(path, err)
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done.
	out := &draft{output{to: file}, file.File}
	if err := write(out); out.err != nil {
		return cannotWrite(path, out.err)
	} else if err != nil {
		return err
	}
	return cannotWrite(path, file.CloseAtomicallyReplace())
}

// A draft is the file that will replace another.
type draft struct {
	output
	file *os.File
}

// Stat lets Pack leave the draft out of the directory that it packs.
func (d *draft) Stat() (fs.FileInfo, error) { return d.file.Stat() }

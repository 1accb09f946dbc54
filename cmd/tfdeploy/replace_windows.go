package main

import (
	"errors"
	"io"
	"io/fs"
)

// writeAtomically is only for commands that run an engine, which Windows cannot.
func writeAtomically(path string, _ fs.FileMode, _ func(io.Writer) error) error {
	return invalid("cannot write %s: %v on Windows", path, errors.ErrUnsupported)
}

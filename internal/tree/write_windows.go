package tree

import (
	"errors"
	"io/fs"
)

// WriteFile fails: no engine runs on this system, which only has to compile.
func WriteFile(path string, _ []byte) error {
	return &fs.PathError{Op: "write", Path: path, Err: errors.ErrUnsupported}
}

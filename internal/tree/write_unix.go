//go:build !windows

package tree

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces path with a private file, atomically and durably.
func WriteFile(path string, data []byte) error {
	// Not renameio.WriteFile, which keeps an old file's permissions and may write to TMPDIR.
	file, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done.
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	// The library leaves the rename itself to be lost in a crash.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

package engine

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// The files of a command's output, in its log directory.
const (
	StdoutFile = "stdout"
	StderrFile = "stderr"
)

// createLog makes a new file, since whatever the last command left running may still have the old one open.
func createLog(path string) (*os.File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
}

// Running reports whether the engine that logs to logDir is alive. Any process
// may ask, which is how a host finds the engine of one that was killed.
//
// An engine inherits a lock with its standard output. Unlike a process ID, that is
// there from its first instant, and means the same in every container.
func Running(logDir string) bool {
	output := flock.New(filepath.Join(logDir, StdoutFile), flock.SetFlag(os.O_RDONLY))
	defer output.Close()
	free, err := output.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// ReleaseRoom gives back the room that was held for more output in logDir, once the engine has exited.
func ReleaseRoom(logDir string) {
	path := filepath.Join(logDir, StdoutFile)
	if info, err := os.Stat(path); err == nil {
		_ = os.Truncate(path, info.Size())
	}
}

// RemoveLogs deletes what a command left in logDir.
func RemoveLogs(logDir string) {
	for _, name := range []string{StdoutFile, StderrFile} {
		_ = os.Remove(filepath.Join(logDir, name))
	}
}

// CheckRoom fails if the disk is full. The engines report success even when it
// has swallowed their output, and Terraform when it has cut a plan file short.
func (e Exit) CheckRoom() error {
	const largestBlock = 64 << 10
	path := e.Stdout + ".room"
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, largestBlock), 0o600)
}

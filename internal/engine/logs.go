package engine

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	stdoutFile = "stdout"
	stderrFile = "stderr"
)

// createLog makes a new file, since whatever the last command left running may still have the old one open.
func createLog(path string) (*os.File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
}

// Running reports whether the engine that logs to logDir is alive. Any process
// may ask, which is how a host finds the engine of one that was killed.
//
// An engine inherits a lock with its standard output. Unlike a process ID, that is
// there from its first instant, and means the same in every container.
func Running(logDir string) bool {
	output := flock.New(filepath.Join(logDir, stdoutFile), flock.SetFlag(os.O_RDONLY))
	defer output.Close()
	free, err := output.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// Replay reads the output that a command left in logDir.
func Replay(logDir string) (*Stream, error) {
	stream := new(Stream)
	if log, err := os.Open(filepath.Join(logDir, stdoutFile)); err == nil {
		defer log.Close()
		newReader(stream, log).finish()
	} else if !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	stream.readStderr(logDir)
	return stream, nil
}

// readStderr adds what commands without a stream, and crashes, print.
func (s *Stream) readStderr(logDir string) {
	file, err := os.Open(filepath.Join(logDir, stderrFile))
	if err != nil {
		return
	}
	defer file.Close()
	// Of a long text only the two ends are kept, so the rest need not be read.
	head, _ := io.ReadAll(io.LimitReader(file, longestText))
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(size-longestText, int64(len(head))), longestText))
	s.addText(string(head) + string(tail))
}

// ReleaseRoom gives back the room that was held for more output in logDir, once the engine has exited.
func ReleaseRoom(logDir string) {
	path := filepath.Join(logDir, stdoutFile)
	if info, err := os.Stat(path); err == nil {
		_ = os.Truncate(path, info.Size())
	}
}

// RemoveLogs deletes what a command left in logDir.
func RemoveLogs(logDir string) {
	for _, name := range []string{stdoutFile, stderrFile} {
		_ = os.Remove(filepath.Join(logDir, name))
	}
}

// CheckRoom fails if the disk is full. The engines report success even when it
// has swallowed their output, and Terraform when it has cut a plan file short.
func (o *Outcome) CheckRoom() error {
	const largestBlock = 64 << 10
	path := o.Stdout + ".room"
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, largestBlock), 0o600)
}

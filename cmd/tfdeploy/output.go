package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// An output remembers its first failure, which those who write to it may drop or reword.
type output struct {
	to       io.Writer
	terminal bool
	err      error
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.to.Write(data)
	o.err = cmp.Or(o.err, err)
	return n, err
}

// writeValue writes the very bytes, except to a terminal, where they could move the cursor.
func (o *output) writeValue(value string) {
	if o.terminal {
		value = redact.Printable(strings.TrimSuffix(value, "\n")) + "\n"
	}
	fmt.Fprint(o, value)
}

// cannotWrite words a failure to write a file, and is nil without one.
func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // It may name a temporary file.
		err = failed.Err
	}
	e := invalid("cannot write %s: %v", oneLine(path), err)
	e.Retryable = errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	return e
}

// writeNew writes a private file that must not exist, and removes it if that fails.
func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// isInside reports whether path, which need not exist yet, is dir or lies below it.
func isInside(path, dir string) bool {
	path, _ = filepath.Abs(path)
	for {
		if linked, err := filepath.EvalSymlinks(path); err == nil {
			path = linked
		}
		if parent := filepath.Dir(path); parent != path && !sameFile(path, dir) {
			path = parent
			continue
		}
		return sameFile(path, dir)
	}
}

package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
)

// Copy copies what keep accepts of from into to, by way of an archive, which holds
// it to an artifact's rules and limits. What cannot be read in from is an [*Error].
func Copy(ctx context.Context, from, to string, limits Limits, keep Filter) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := Write(ctx, writer, from, keep)
		writer.CloseWithError(err)
		written <- err
	}()
	err := Extract(ctx, reader, to, limits)
	reader.Close()
	sourceErr := <-written
	if unreadable, ok := errors.AsType[*fs.PathError](sourceErr); ok && errors.Is(err, sourceErr) {
		return faultf("%v", unreadable)
	}
	return err
}

// CheckLimits fails with an [*Error] unless an archive of dir would unpack within the limits.
func CheckLimits(ctx context.Context, dir string, limits Limits) error {
	budget := newBudget(limits)
	return walk(ctx, dir, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var size int64
		if info.Mode().IsRegular() {
			size = info.Size()
		}
		if err := checkLength(name); err != nil {
			return blame(name, err)
		}
		return budget.charge(1, size)
	})
}

package store

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	useSuffix  = ".use"
	fillSuffix = ".fill"

	pollInterval = 10 * time.Millisecond
)

// A lock is a file lock whose exclusive holder may delete the file.
type lock struct{ *flock.Flock }

func (s *Store) lock(name string) lock {
	return lock{flock.New(filepath.Join(s.root, "locks", name))}
}

// try takes the lock with TryLock or TryRLock.
func (l lock) try(take func() (bool, error)) (bool, error) {
	if ok, err := take(); !ok {
		return false, err
	}
	// A lock on a file that was deleted after we opened it excludes nobody.
	held, heldErr := l.Stat()
	named, namedErr := os.Stat(l.Path())
	if heldErr == nil && namedErr == nil && os.SameFile(held, named) {
		return true, nil
	}
	return false, l.Unlock()
}

// wait takes the lock with TryLockContext or TryRLockContext.
func (l lock) wait(ctx context.Context, take func(context.Context, time.Duration) (bool, error)) error {
	for {
		if ok, err := l.try(func() (bool, error) { return take(ctx, pollInterval) }); ok || err != nil {
			return err
		}
	}
}

// ifFree runs do under the lock, then deletes it, unless somebody holds it.
func (l lock) ifFree(do func()) {
	if ok, _ := l.try(l.TryLock); ok {
		defer l.remove()
		do()
	}
}

// remove deletes and releases an exclusive lock. A file that stays is swept later.
func (l lock) remove() {
	_ = os.Remove(l.Path())
	l.release()
}

// release has no error to give: unlocking an open file does not fail.
func (l lock) release() { _ = l.Unlock() }

// Package store caches directories on disk, for any number of goroutines and
// processes of one user. Its layout, where ID is the hash of a key:
//
//	v1/entries/ID/data/        what the filler wrote
//	v1/entries/ID/record.json  its stamp and size; modified at each use
//	v1/locks/ID.use            shared by all who hold the entry, exclusive to evict it
//	v1/locks/ID.fill           exclusive to fill it
//	v1/tmp/ID.*/               an entry on its way in or out
package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// A Store is a cache of directories. It is safe for concurrent use.
type Store struct {
	root  string
	limit int64
}

// New returns the store in dir, without touching the disk. It keeps at most limit
// bytes, apart from entries in use; zero or less means no limit.
func New(dir string, limit int64) *Store {
	// Entries are handed to processes with other working directories.
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Store{root: filepath.Join(dir, "v1"), limit: limit}
}

// Get returns the entry for key, which the caller must release. If that is absent
// or has been changed, one of the callers that race for it runs fill on an empty
// directory. This is moved afterwards, so nothing in it may name its own path.
// An error of fill is returned as it is.
func (s *Store) Get(ctx context.Context, key string, fill func(dir string) error) (*Entry, error) {
	if err := s.prepare(); err != nil {
		return nil, s.failure(err)
	}
	entry, err := s.hold(ctx, idOf(key))
	if err != nil {
		return nil, s.failure(err)
	}
	if entry.load() {
		return entry, nil
	}
	defer s.sweep()
	if err := s.fillOnce(ctx, entry, fill); err != nil {
		entry.Release()
		return nil, err
	}
	return entry, nil
}

// Lookup returns the entry for key if it is present and intact. The caller must release it.
func (s *Store) Lookup(key string) (*Entry, bool) {
	id := idOf(key)
	if _, err := os.Stat(s.entryDir(id)); err != nil || s.prepare() != nil {
		return nil, false
	}
	// Only an eviction keeps it waiting, and only for a rename.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	entry, err := s.hold(ctx, id)
	if err != nil {
		return nil, false
	}
	if !entry.load() {
		entry.Release()
		return nil, false
	}
	return entry, true
}

func (s *Store) prepare() error {
	for _, dir := range []string{"", "entries", "locks", "tmp"} {
		if err := tree.MkdirPrivate(filepath.Join(s.root, dir)); err != nil {
			return err
		}
	}
	return nil
}

// hold protects an entry from eviction, whether or not it exists yet.
func (s *Store) hold(ctx context.Context, id string) (*Entry, error) {
	use := s.lock(id + useSuffix)
	if err := use.wait(ctx, use.TryRLockContext); err != nil {
		return nil, err
	}
	return &Entry{Dir: filepath.Join(s.entryDir(id), dataName), id: id, use: use}, nil
}

func (s *Store) fillOnce(ctx context.Context, entry *Entry, fill func(dir string) error) error {
	filling := s.lock(entry.id + fillSuffix)
	if err := filling.wait(ctx, filling.TryLockContext); err != nil {
		return s.failure(err)
	}
	defer filling.remove()
	if entry.load() {
		return nil
	}
	staged := s.scratch(entry.id)
	defer discard(staged)
	if err := tree.MkdirPrivate(filepath.Join(staged, dataName)); err != nil {
		return s.failure(err)
	}
	if err := fill(filepath.Join(staged, dataName)); err != nil {
		return err
	}
	if err := s.publish(staged, entry); err != nil {
		return s.failure(err)
	}
	return nil
}

// publish moves data and record into place together.
func (s *Store) publish(staged string, entry *Entry) error {
	if err := writeRecord(staged); err != nil {
		return err
	}
	damaged := s.scratch(entry.id)
	defer discard(damaged)
	if err := os.Rename(s.entryDir(entry.id), damaged); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(staged, s.entryDir(entry.id)); err != nil {
		return err
	}
	if !entry.load() {
		return errors.New("an entry changed as soon as it was written; use a local file system that nothing else writes to")
	}
	return nil
}

func (s *Store) failure(err error) error {
	return fmt.Errorf("the cache in %s cannot be used: %w", filepath.Dir(s.root), err)
}

func (s *Store) entryDir(id string) string { return filepath.Join(s.root, "entries", id) }

func idOf(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:16])
}

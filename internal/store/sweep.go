package store

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// sweep enforces the limit and clears what killed processes left. It reports
// nothing: no caller should fail for it, and the next sweep tries again.
func (s *Store) sweep() {
	s.evict()
	for _, name := range s.list("tmp") {
		id, _, _ := strings.Cut(name, ".")
		s.lock(id + fillSuffix).ifFree(func() { discard(filepath.Join(s.root, "tmp", name)) })
	}
	for _, name := range s.list("locks") {
		if _, err := os.Stat(s.entryDir(strings.TrimSuffix(name, useSuffix))); err != nil {
			s.lock(name).ifFree(func() {})
		}
	}
}

type usage struct {
	id   string
	size int64
	last time.Time
}

// evict moves the least recently used entries that nobody holds to tmp.
func (s *Store) evict() {
	if s.limit <= 0 {
		return
	}
	var entries []usage
	var total int64
	for _, id := range s.list("entries") {
		entry := s.usageOf(id)
		entries, total = append(entries, entry), total+entry.size
	}
	slices.SortFunc(entries, func(a, b usage) int { return a.last.Compare(b.last) })
	for _, entry := range entries {
		if total <= s.limit {
			return
		}
		s.lock(entry.id + useSuffix).ifFree(func() {
			if err := os.Rename(s.entryDir(entry.id), s.scratch(entry.id)); err == nil || os.IsNotExist(err) {
				total -= entry.size
			}
		})
	}
}

func (s *Store) usageOf(id string) usage {
	r, ok := readRecord(s.entryDir(id))
	if info, err := os.Stat(filepath.Join(s.entryDir(id), recordName)); ok && err == nil {
		return usage{id, r.Size, info.ModTime()}
	}
	// A damaged entry still takes room, and goes first.
	size, _ := tree.Size(s.entryDir(id))
	return usage{id: id, size: size}
}

func (s *Store) list(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(s.root, dir))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// scratch returns a new name in tmp. It is random because a killed filler's
// children may still be writing to the old one.
func (s *Store) scratch(id string) string {
	return filepath.Join(s.root, "tmp", id+"."+rand.Text())
}

// discard removes a directory in tmp, or leaves it to a later sweep.
func discard(dir string) { _ = tree.Remove(dir) }

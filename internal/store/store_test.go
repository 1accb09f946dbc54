package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writing(content string) func(string) error {
	return func(dir string) error { return os.WriteFile(filepath.Join(dir, "file"), []byte(content), 0o600) }
}

func get(t *testing.T, s *Store, key, content string) *Entry {
	t.Helper()
	entry, err := s.Get(t.Context(), key, writing(content))
	must(t, err)
	t.Cleanup(entry.Release)
	return entry
}

func contentOf(entry *Entry) string {
	content, _ := os.ReadFile(filepath.Join(entry.Dir, "file"))
	return string(content)
}

func has(s *Store, key string) bool {
	entry, ok := s.Lookup(key)
	if ok {
		entry.Release()
	}
	return ok
}

func TestAnEntryIsFilledOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "cache")
	s := New(dir, 0)
	if _, found := s.Lookup("key"); found {
		t.Fatal("an empty store has an entry")
	}
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("New or Lookup created the directory")
	}
	get(t, s, "../any key\x00", "first").Release()
	entry := get(t, New(dir, 0), "../any key\x00", "second")
	if contentOf(entry) != "first" || entry.Size != 5 || !entry.Intact() {
		t.Errorf("got %q, size %d, intact %t", contentOf(entry), entry.Size, entry.Intact())
	}
	info, err := os.Stat(filepath.Join(dir, "v1"))
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the store's mode is %v", info.Mode())
	}
}

func TestADamagedEntryIsRefilledWhileHeld(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(data string) error{
		"same size and time": func(data string) error {
			file := filepath.Join(data, "file")
			info, err := os.Stat(file)
			return errors.Join(err, writing("wrong")(data), os.Chtimes(file, info.ModTime(), info.ModTime()))
		},
		"added file":    func(data string) error { return os.WriteFile(filepath.Join(data, "more"), nil, 0o600) },
		"data removed":  os.RemoveAll,
		"record cut":    func(data string) error { return os.Truncate(filepath.Join(data, "..", recordName), 9) },
		"cache deleted": func(data string) error { return os.RemoveAll(filepath.Join(data, "../../..")) },
	} {
		s := New(t.TempDir(), 0)
		held := get(t, s, "key", "first")
		must(t, damage(held.Dir))
		if held.Intact() || has(s, "key") {
			t.Errorf("%s: went unnoticed", name)
		}
		if get(t, s, "key", "again"); !held.Intact() || contentOf(held) != "again" {
			t.Errorf("%s: after a refill, the holder sees %q, intact %t", name, contentOf(held), held.Intact())
		}
	}
}

func TestAFailedFillLeavesNothing(t *testing.T) {
	t.Parallel()
	s, failure := New(t.TempDir(), 0), errors.New("no network")
	_, err := s.Get(t.Context(), "key", func(dir string) error {
		must(t, writing("half")(dir))
		return failure
	})
	if !errors.Is(err, failure) || err.Error() != failure.Error() {
		t.Errorf("got %v", err)
	}
	for _, dir := range []string{"entries", "locks", "tmp"} {
		if left := s.list(dir); len(left) > 0 {
			t.Errorf("%s holds %v", dir, left)
		}
	}
}

func TestWaitingForAFillerEndsWithTheContext(t *testing.T) {
	t.Parallel()
	s := New(t.TempDir(), 0)
	entry, err := s.Get(t.Context(), "key", func(string) error {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		if _, err := s.Get(ctx, "key", writing("racer")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		return nil
	})
	must(t, err)
	entry.Release()
}

func TestTheLeastRecentlyUsedGoesUnlessHeld(t *testing.T) {
	t.Parallel()
	s := New(t.TempDir(), 3)
	get(t, s, "held", "1")
	get(t, s, "used again", "1").Release()
	get(t, s, "unused", "1").Release()
	get(t, s, "used again", "1").Release()
	get(t, s, "new", "1").Release()
	for key, want := range map[string]bool{"held": true, "used again": true, "unused": false, "new": true} {
		if has(s, key) != want {
			t.Errorf("%q is present: %t", key, !want)
		}
	}
	if large := get(t, s, "large", "above the limit"); !large.Intact() {
		t.Error("an entry was evicted as it was returned")
	}
	if locks, tmp := s.list("locks"), s.list("tmp"); len(locks) != 2 || len(tmp) != 0 {
		t.Errorf("two entries are left, with locks %v and tmp %v", locks, tmp)
	}
}

func TestAnUnusableDirectoryIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, writing("")(dir))
	file := filepath.Join(dir, "file")
	if _, err := New(file, 0).Get(t.Context(), "key", writing("")); err == nil || !strings.Contains(err.Error(), "the cache in "+file) {
		t.Errorf("got %v", err)
	}
}

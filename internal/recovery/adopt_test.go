//go:build linux || darwin

package recovery

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/manent-deployer/tfdeploy/internal/state"
)

func TestTheFirstReleasesEntriesAreAdopted(t *testing.T) {
	db := []string{"terraform_data.db"}
	for name, suspects := range map[string][]string{"unsaved": nil, "unknown": db, "orphaned": db} {
		t.Run(name, func(t *testing.T) {
			dir := sample(t, "v1/"+name)
			must(t, dir.Adopt(t.Context(), "former", "present", north, 0))
			got := peek(t, dir, "present")
			equal(t, []bool{got.Blocks(), got.Unsaved}, []bool{true, name == "unsaved"})
			equal(t, got.Suspects, suspects)
			equal(t, peek(t, dir, "former"), nil)

			want, _ := os.ReadFile(filepath.Join("testdata/v1", name, StateFile))
			saved, _ := os.ReadFile(dir.path("present", StateFile))
			equal(t, saved, want)
		})
	}
}

func TestAnotherTargetsEntryIsNotAdopted(t *testing.T) {
	dir := sample(t, "v1/unsaved")
	for _, other := range []TargetKey{
		{"", "sho", "staging", "net", "north", ""}, {"", "shop", "prod", "net", "north", ""},
		{"", "shop", "staging", "ne", "north", ""}, {"", "shop", "staging", "net", "nor", ""},
	} {
		must(t, dir.Adopt(t.Context(), "former", "present", other, 0))
		equal(t, peek(t, dir, "present"), nil)
	}
	equal(t, peek(t, dir, "former").Unsaved, true)
}

func TestAnotherTargetsEntryBlocksOnlyAStateThatMayBeItsOwn(t *testing.T) {
	unsaved, err := state.ReadFile("testdata/v1/unsaved/" + StateFile)
	must(t, err)
	for _, test := range []struct {
		sample  string
		current state.Mark
		blocks  bool
	}{
		{"complete", state.Mark{Lineage: "first", Serial: 4}, true},
		{"complete", state.Mark{Lineage: "second", Serial: 4}, false},
		{"complete", state.Mark{}, false},
		{"unsaved", state.Mark{}, true},
		{"unsaved", state.Mark{Lineage: unsaved.Lineage, Serial: 1}, true},
		{"unsaved", state.Mark{Lineage: "second", Serial: 1}, false},
		{"unknown", state.Mark{Lineage: "second", Serial: 1}, true},
	} {
		record, err := sample(t, "v1/"+test.sample).Contested("former", test.current)
		if err != nil || record.Blocks() != test.blocks {
			t.Errorf("%+v: got %v, %v", test, record, err)
		}
	}
}

func TestAdoptionOverwritesNoEntry(t *testing.T) {
	dir := sample(t, "v1/unsaved")
	must(t, os.CopyFS(dir.EntryDir("present"), os.DirFS("testdata/v1/unknown")))
	must(t, dir.Adopt(t.Context(), "former", "present", north, 0))
	equal(t, []bool{peek(t, dir, "former").Unsaved, peek(t, dir, "present").Unsaved}, []bool{true, false})
}

func TestAnApplyOfTheFirstReleaseIsWaitedFor(t *testing.T) {
	// A live host holds the first, and an engine that outlives its host the second.
	for _, held := range []string{"former.lock", "former/stdout"} {
		dir := sample(t, "v1/orphaned")
		lock := flock.New(dir.path(held))
		must(t, lock.Lock())
		if err := dir.Adopt(t.Context(), "former", "present", north, 0); !errors.Is(err, ErrBusy) {
			t.Errorf("%s: got %v", held, err)
		}
		must(t, lock.Close())
	}
}

func TestWithNothingToAdoptNothingIsMade(t *testing.T) {
	dir := Dir(filepath.Join(t.TempDir(), "recovery"))
	must(t, dir.Adopt(t.Context(), "former", "present", north, 0))
	equal(t, absent(string(dir)), true)
}

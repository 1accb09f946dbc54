//go:build unix

package workdir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/manent-deployer/tfdeploy/internal/recovery"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withRun makes a call's directory, and returns it with that of a run in it.
func withRun(t *testing.T) (*Dir, string) {
	t.Helper()
	dir, err := New(t.TempDir())
	must(t, err)
	run := filepath.Join(dir.Path, "0")
	must(t, os.MkdirAll(filepath.Join(run, LogDir), 0o700))
	return dir, run
}

func wantAfterSweep(t *testing.T, path string, kept bool) {
	t.Helper()
	Sweep(filepath.Dir(path))
	if _, err := os.Stat(path); (err == nil) != kept {
		t.Fatalf("want kept %t, got %v", kept, err)
	}
}

func TestADirectoryStaysWhileItsHostOrItsEngineLives(t *testing.T) {
	dir, run := withRun(t)
	wantAfterSweep(t, dir.Path, true)

	engine := flock.New(filepath.Join(run, LogDir, "stdout"))
	must(t, errors.Join(engine.Lock(), dir.owner.Close()))
	wantAfterSweep(t, dir.Path, true)

	must(t, engine.Close())
	wantAfterSweep(t, dir.Path, false)
}

func TestARunThatAppliedStaysUntilItsStateIsRescued(t *testing.T) {
	dir, run := withRun(t)
	entry, err := recovery.Open(t.Context(), filepath.Join(t.TempDir(), "entry"), 0)
	must(t, err)
	must(t, errors.Join(MarkApplying(run, entry.Dir), entry.Begin(recovery.Record{ModuleDir: run})))
	entry.Close()
	must(t, os.WriteFile(filepath.Join(run, recovery.StateFile), []byte(`{"version": 4}`), 0o600))

	obstacle := entry.StatePath()
	must(t, errors.Join(os.Mkdir(obstacle, 0o700), RemoveRun(run), dir.Close()))
	wantAfterSweep(t, dir.Path, true)

	must(t, os.Remove(obstacle))
	wantAfterSweep(t, dir.Path, false)
	if saved, err := os.ReadFile(entry.StatePath()); len(saved) == 0 {
		t.Fatalf("the state was not rescued: %v", err)
	}
}

func TestASweepTakesOnlyWhatIsSurelyAbandoned(t *testing.T) {
	parent, long := t.TempDir(), time.Now().Add(-2*stillborn)
	ownerless, foreign, link := filepath.Join(parent, prefix+"1"), filepath.Join(parent, "other"), filepath.Join(parent, prefix+"2")
	must(t, errors.Join(os.Mkdir(ownerless, 0o700), os.Mkdir(foreign, 0o700), os.Symlink(foreign, link)))
	must(t, errors.Join(os.WriteFile(filepath.Join(foreign, ownerFile), nil, 0o600), os.Chtimes(foreign, long, long)))
	wantAfterSweep(t, ownerless, true)

	must(t, os.Chtimes(ownerless, long, long))
	wantAfterSweep(t, ownerless, false)
	wantAfterSweep(t, link, true)
}

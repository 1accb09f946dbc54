package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/state"
)

// Adopt moves an entry that the first release stored under a state's former
// identity to its present one. It returns [ErrBusy] if an apply of that release
// still runs after waiting so long.
//
// A former identity may stand for several states, such as two databases that a
// user name chooses. So another target's entry stays where it is: see [Dir.Contested].
func (d Dir) Adopt(ctx context.Context, formerID, id string, target TargetKey, wait time.Duration) error {
	if formerID == id || absent(d.EntryDir(formerID)) {
		return nil
	}
	former, err := Open(ctx, d.EntryDir(formerID), wait)
	if err != nil {
		return err
	}
	defer former.Close()
	if !former.Record.Blocks() || former.Record.namesOther(target) {
		return nil
	}
	present, err := Open(ctx, d.EntryDir(id), wait)
	if err != nil {
		return err
	}
	defer present.Close()
	if present.Record.Blocks() {
		return nil // The former entry gets its turn when this one is recovered.
	}
	return os.Rename(former.Dir, present.Dir)
}

// Contested returns the record that [Dir.Adopt] left under formerID, if the state
// that is now at current may be the one that it blocks, as after a target was
// renamed. Only a recovery under the names in its Subject lifts that block.
func (d Dir) Contested(formerID string, current state.Mark) (*Record, error) {
	dir := d.EntryDir(formerID)
	if absent(dir) {
		return nil, nil
	}
	record, err := readRecord(dir)
	if !record.Blocks() {
		return nil, err
	}
	lineage := record.lineage(dir)
	switch {
	case current.Serial == 0 && record.Base.Serial == 0: // Nothing tells two empty states apart.
	case current.Serial > 0 && (lineage == current.Lineage || lineage == ""):
	default:
		return nil, nil
	}
	return record, nil
}

// lineage is that of the state that the apply wrote, or empty if nothing tells.
func (r *Record) lineage(dir string) string {
	if r.Base.Serial > 0 {
		return r.Base.Lineage
	}
	var unsaved state.Mark // Encryption leaves this part readable.
	data, _ := os.ReadFile(filepath.Join(dir, StateFile))
	_ = json.Unmarshal(data, &unsaved)
	return unsaved.Lineage
}

// namesOther reports whether the record is known to be another target's. In
// version 1 only the subject tells, and not the tenant. A damaged record names nobody.
func (r *Record) namesOther(target TargetKey) bool {
	if r.Target != (TargetKey{}) {
		return r.Target != target
	}
	names := fmt.Sprintf(", application %s, environment %s, target %s, workspace ", target.Application, target.Environment, target.Host)
	ours := strings.HasPrefix(r.Subject, target.Artifact+" ") && strings.Contains(r.Subject, names)
	return r.Subject != "" && !ours
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, os.ErrNotExist)
}

package recovery

import (
	"errors"
	"fmt"
	"os"
)

const targetVersion = 1

// A TargetKey names a target across releases.
type TargetKey struct {
	Tenant      string `json:"tenant,omitempty"`
	Application string `json:"application"`
	Environment string `json:"environment"`
	// Artifact is the artifact's name.
	Artifact string `json:"artifact"`
	Host     string `json:"host"`
	// LocalState is the ID of a local state, of which a target may have several.
	LocalState string `json:"local_state,omitempty"`
}

// Remembered is the state in which a target last had objects.
type Remembered struct {
	StateID string `json:"state_id"`
	Lineage string `json:"lineage"`
}

type targetFile struct {
	Version int        `json:"version"`
	Target  TargetKey  `json:"target"`
	State   Remembered `json:"state"`
}

// Remember stores a target's state. It writes nothing if that is known already.
func (d Dir) Remember(target TargetKey, state Remembered) error {
	if known, _ := d.Recall(target); known != nil && *known == state {
		return nil
	}
	return writeJSON(d.targetPath(target), targetFile{targetVersion, target, state})
}

// Recall returns nil for a target that is not remembered.
func (d Dir) Recall(target TargetKey) (*Remembered, error) {
	stored, err := readJSON[targetFile](d.targetPath(target), targetVersion)
	if errors.Is(err, errDamaged) {
		return nil, fmt.Errorf("%w; check that this target's state is the right one, and delete that file", err)
	} else if stored == nil {
		return nil, err
	}
	return &stored.State, nil
}

// Forget undoes [Dir.Remember], for a target that has no objects left.
func (d Dir) Forget(target TargetKey) error {
	if err := os.Remove(d.targetPath(target)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// targetPath is a digest, since names may be long, hold slashes, or differ only in case.
func (d Dir) targetPath(t TargetKey) string {
	names := []string{t.Tenant, t.Application, t.Environment, t.Artifact, t.Host}
	if t.LocalState != "" {
		names = append(names, t.LocalState)
	}
	return d.path(targetsDir, Key(fmt.Sprintf("%x", names))+".json")
}

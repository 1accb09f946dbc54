package recovery

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const (
	formatVersion = 1
	recordFile    = "record.json"
	// StateFile is the name under which an engine leaves a state that it could not save.
	StateFile = "errored.tfstate"
)

// A Record is written before an apply starts, and stays for as long as the
// backend may know less than the apply did. With neither Unsaved nor Unknown
// set, the apply is running, or its host died and nobody has looked yet.
type Record struct {
	Version int `json:"version"`
	// Subject tells a person which state this is.
	Subject   string    `json:"subject"`
	Began     time.Time `json:"began"`
	Boot      string    `json:"boot"`
	ModuleDir string    `json:"module_dir"`
	// Base is the state that the plan started from.
	Base        state.Mark    `json:"base"`
	BaseObjects state.Objects `json:"base_objects,omitempty"`
	// Replacements counts the objects that the plan replaces.
	Replacements int `json:"replacements,omitempty"`
	// Planned has each address that the plan touches, with its secrets redacted, by [Key].
	Planned map[string]string `json:"planned,omitempty"`

	// Unsaved says that the state lies beside this record, and not in the backend.
	Unsaved bool `json:"unsaved,omitempty"`
	// After is the backend's state just after the failure, if it could be read.
	After *state.Mark `json:"after,omitempty"`
	// Unknown, if set, says why the objects in Suspects may exist unrecorded.
	Unknown  string   `json:"unknown,omitempty"`
	Suspects []string `json:"suspects,omitempty"`
}

// Key stands for an address, which may hold a secret.
func Key(address string) string {
	sum := sha256.Sum256([]byte(address))
	return fmt.Sprintf("%x", sum[:12])
}

// Blocks reports whether the state must be left alone until an operator has acted.
func (r *Record) Blocks() bool { return r != nil && (r.Unsaved || r.Unknown != "") }

// Unmoved reports whether nobody else has written the backend's state since the
// failed apply. The engines cannot be trusted with this: OpenTofu pushes over
// another's apply, because the unsaved state's serial is further ahead.
func (r *Record) Unmoved(current, unsaved *state.State) bool {
	switch {
	case r.After != nil:
		// An apply that lost its lock may have had a rival, whose objects a push would forget.
		return current.Equal(*r.After) && (current.Equal(r.Base) || current.Objects.Known(r.BaseObjects, unsaved.Objects))
	case current.Equal(r.Base):
		return true
	}
	// The apply may have saved part of its work before the backend failed.
	return current.Lineage == unsaved.Lineage && current.Serial <= unsaved.Serial &&
		current.Objects.Between(r.BaseObjects, unsaved.Objects, r.Replacements)
}

// readRecord returns nil if there is none.
func readRecord(dir string) (*Record, error) {
	path := filepath.Join(dir, recordFile)
	data, err := os.ReadFile(path)
	switch missing := errors.Is(err, os.ErrNotExist); {
	case missing && holdsState(dir): // Someone has deleted its record.
		return &Record{Version: formatVersion, Unsaved: true}, nil
	case missing:
		return nil, nil
	case err != nil:
		return nil, err
	}
	record := new(Record)
	if json.Unmarshal(data, record) != nil || record.Version < 1 {
		return &Record{Version: formatVersion, Unsaved: holdsState(dir), Unknown: "the record of an apply is damaged"}, nil
	} else if record.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, which needs a later release of tfdeploy", path, record.Version)
	}
	return record, nil
}

func holdsState(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, StateFile))
	return err == nil
}

func (r *Record) write(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return tree.WriteFile(filepath.Join(dir, recordFile), data)
}

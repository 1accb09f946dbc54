package recovery

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/state"
)

const (
	// Version 2 added Target, SourceDir and SourceClock.
	recordVersion = 2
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
	Subject string `json:"subject"`
	// Target says the same to a program.
	Target    TargetKey `json:"target,omitzero"`
	Began     time.Time `json:"began"`
	Boot      string    `json:"boot"`
	ModuleDir string    `json:"module_dir"`
	// SourceDir is the root of the run's copy of the artifact. The files that the apply writes below it are kept.
	SourceDir string `json:"source_dir,omitempty"`
	// SourceClock is Began by the clock of that file system, in nanoseconds.
	SourceClock int64 `json:"source_clock,omitempty"`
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
	record, err := readJSON[Record](filepath.Join(dir, recordFile), recordVersion)
	switch {
	case errors.Is(err, errDamaged):
		return &Record{Version: recordVersion, Unsaved: holdsState(dir), Unknown: "the record of an apply is damaged"}, nil
	case err == nil && record == nil && holdsState(dir): // Someone has deleted its record.
		return &Record{Version: recordVersion, Unsaved: true}, nil
	}
	return record, err
}

func holdsState(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, StateFile))
	return err == nil
}

package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const (
	dataName      = "data"
	recordName    = "record.json"
	recordVersion = 1
)

// An Entry is a cached directory, held against eviction until it is released.
type Entry struct {
	// Dir must only be read: even a new hard link to a file in it is a change.
	// It is the same for every holder, and after a refill.
	Dir string
	// Size counts the bytes in its files.
	Size int64

	id  string
	use lock
}

// Intact reports whether Dir is as its latest filler left it. It reads no file in Dir.
func (e *Entry) Intact() bool {
	_, ok := e.verify()
	return ok
}

// Release lets the entry be evicted. Releasing again does nothing.
func (e *Entry) Release() { e.use.release() }

func (e *Entry) verify() (record, bool) {
	r, ok := readRecord(filepath.Dir(e.Dir))
	if !ok {
		return record{}, false
	}
	stamp, err := tree.Stamp(e.Dir)
	return r, err == nil && stamp == r.Stamp
}

// load completes an intact entry and notes its use.
func (e *Entry) load() bool {
	r, ok := e.verify()
	if ok {
		e.Size = r.Size
		// Failing only makes it an earlier choice for eviction.
		_ = os.Chtimes(filepath.Join(filepath.Dir(e.Dir), recordName), time.Time{}, time.Now())
	}
	return ok
}

// A record leaves out the key, which may hold a credential.
type record struct {
	Version int    `json:"version"`
	Stamp   string `json:"stamp"`
	Size    int64  `json:"size"`
}

func readRecord(entryDir string) (record, bool) {
	var r record
	data, err := os.ReadFile(filepath.Join(entryDir, recordName))
	if err != nil || json.Unmarshal(data, &r) != nil || r.Version != recordVersion {
		return record{}, false
	}
	return r, true
}

func writeRecord(entryDir string) (err error) {
	r := record{Version: recordVersion}
	if r.Stamp, err = tree.Stamp(filepath.Join(entryDir, dataName)); err != nil {
		return err
	}
	if r.Size, err = tree.Size(filepath.Join(entryDir, dataName)); err != nil {
		return err
	}
	if err := tree.Settle(entryDir); err != nil {
		return err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// Not synced: a record that a crash has damaged only causes a refill.
	return os.WriteFile(filepath.Join(entryDir, recordName), data, 0o600)
}

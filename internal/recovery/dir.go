// Package recovery keeps what must outlive a run, so that what an apply built is
// never forgotten, whoever dies. All of it is in one private directory:
//
//	STATE-ID/              an [Entry]: an apply that is running, or that blocks its state
//	kept/TIME-STATE-ID-N/  an archive: the copies that a recovery keeps
//	files/STATE-ID/        the [Files] that applies wrote beside the module
//	targets/DIGEST.json    the state that a target is [Remembered] to have
//	machine.json           see [Dir.MachineID]
package recovery

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	archivesDir = "kept"
	filesDir    = "files"
	targetsDir  = "targets"
	machineFile = "machine.json"

	machineVersion  = 1
	machineIDLength = 12
)

// A Dir is the recovery directory. It is made when something is first stored in it.
type Dir string

// EntryDir is what [Open] and [Peek] take for a state.
func (d Dir) EntryDir(stateID string) string { return d.path(stateID) }

func (d Dir) path(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

type machine struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// MachineID names the machines that share this directory, in lower-case letters
// and digits. It is random, and made on first use.
func (d Dir) MachineID() (string, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	path := d.path(machineFile)
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	if stored, err := readJSON[machine](path, machineVersion); err != nil {
		return "", err
	} else if stored != nil {
		return stored.ID, nil
	}
	id := strings.ToLower(rand.Text()[:machineIDLength])
	return id, writeJSON(path, machine{machineVersion, id})
}

// Package recovery keeps what must outlive a run, so that what an apply built is
// never forgotten, whoever dies. All of it is in one private directory:
//
//	STATE-ID/              an [Entry]: an apply that is running, or that blocks its state
//	kept/TIME-STATE-ID-N/  an archive: the copies that a recovery keeps
//	files/STATE-ID/        the [Files] that applies wrote beside the module
//	targets/DIGEST.json    the state that a target is [Remembered] to have
//	marks/STATE-ID.json    this machine's [Dir.Mark] in that state's backend
package recovery

import (
	"path/filepath"
)

const (
	archivesDir = "kept"
	filesDir    = "files"
	targetsDir  = "targets"
	marksDir    = "marks"
)

// A Dir is the recovery directory. It is made when something is first stored in it.
type Dir string

// EntryDir is what [Open] and [Peek] take for a state.
func (d Dir) EntryDir(stateID string) string { return d.path(stateID) }

func (d Dir) path(parts ...string) string { return filepath.Join(string(d), filepath.Join(parts...)) }

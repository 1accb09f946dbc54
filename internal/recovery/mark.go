package recovery

import (
	"os"
)

const markVersion = 1

type mark struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
}

func (d Dir) markPath(stateID string) string { return d.path(marksDir, stateID+".json") }

// Mark returns the name of the mark that this machine may have left in a state's backend, or "".
func (d Dir) Mark(stateID string) (string, error) {
	stored, err := readJSON[mark](d.markPath(stateID), markVersion)
	if stored == nil {
		return "", err
	}
	return stored.Name, err
}

// SetMark notes a mark before it is made, so that this machine knows it for its own after any crash.
func (d Dir) SetMark(stateID, name string) error {
	if err := os.MkdirAll(d.path(marksDir), 0o700); err != nil {
		return err
	}
	return writeJSON(d.markPath(stateID), mark{markVersion, name})
}

// ClearMark undoes [Dir.SetMark].
func (d Dir) ClearMark(stateID string) error { return os.RemoveAll(d.markPath(stateID)) }

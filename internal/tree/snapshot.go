package tree

import (
	"os"
	"path/filepath"
)

// A Snapshot remembers what a tree held, but not the contents.
type Snapshot struct{ states map[string]state }

// Take returns a snapshot of dir.
func Take(dir string) (Snapshot, error) {
	s := Snapshot{states: map[string]state{}}
	err := walk(dir, func(n node) error {
		s.states[n.rel] = stateOf(n.FileInfo)
		return nil
	})
	if err != nil {
		return Snapshot{}, err
	}
	return s, Settle(dir)
}

// MoveChanges moves the files and links of dir that are new or changed since the
// snapshot to the same place under dst, and makes its new directories there.
// It creates dst only if there is any such change. Sockets and pipes are left.
func (s Snapshot) MoveChanges(dir, dst string) error {
	changes, err := s.changes(dir)
	if err != nil || len(changes) == 0 {
		return err
	}
	if err := os.MkdirAll(dst, privateDir); err != nil {
		return err
	}
	modes := dirModes{}
	for _, n := range changes {
		to := filepath.Join(dst, n.rel)
		if n.IsDir() {
			modes[to] = n.Mode()
			err = makeWritableDir(to)
		} else {
			err = moveLeaf(n, to)
		}
		if err != nil {
			return err
		}
	}
	return modes.apply(os.Chmod)
}

// changes lists what has changed, each after the directories that lead to it.
func (s Snapshot) changes(dir string) ([]node, error) {
	var changes []node
	unlisted := map[string]node{}
	var list func(node)
	list = func(n node) {
		if parent, ok := unlisted[filepath.Dir(n.rel)]; ok {
			delete(unlisted, parent.rel)
			list(parent)
		}
		changes = append(changes, n)
	}
	err := walk(dir, func(n node) error {
		before, existed := s.states[n.rel]
		switch {
		case n.rel == "." || n.isSpecial():
		case n.IsDir() && before.mode.IsDir():
			unlisted[n.rel] = n
		case !existed || before != stateOf(n.FileInfo):
			list(n)
		}
		return nil
	})
	return changes, err
}

func moveLeaf(n node, to string) error {
	if os.Rename(n.path, to) == nil {
		return nil
	}
	// Another file system, a directory in the way, or a read-only source directory.
	if err := copyLeaf(n, to); err != nil {
		return err
	}
	if err := makeWritableDir(filepath.Dir(n.path)); err != nil {
		return err
	}
	return os.Remove(n.path)
}

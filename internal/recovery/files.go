package recovery

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const (
	// FilesLimit is the most bytes that are kept of one state's files.
	FilesLimit = 100 << 20
	// A file counts as one block at least, which bounds their number too.
	blockSize = 4 << 10

	noteVersion = 1
)

// Files are what an apply wrote below its [Record.SourceDir], which is deleted
// after the run. Their names are relative to it, sorted, and may hold secrets.
type Files struct {
	// Dir is private, and has the newest copy of each path over all applies of the state.
	Dir  string   `json:"dir"`
	Kept []string `json:"kept,omitempty"`
	// Lost are those that went past [FilesLimit] or half of the disk's free room, or could not be copied.
	Lost []string `json:"lost,omitempty"`
}

// keepFiles cannot fail, since the state matters more. It takes small files first: keys are small.
func (e *Entry) keepFiles() {
	written, unreadable := e.Record.writtenFiles()
	if len(written)+len(unreadable) == 0 {
		return
	}
	files := &Files{Dir: e.parent().path(filesDir, e.stateID()), Lost: unreadable}
	earlier, _ := listFiles(files.Dir, 0)
	// The other half of the disk's room is for the records of this apply and others.
	allowance, room := int64(FilesLimit), freeRoom(e.Dir)/2
	for _, size := range earlier {
		allowance -= size
	}
	for _, name := range smallestFirst(written) {
		size, growth := written[name], written[name]-earlier[name]
		if growth > allowance || size > room || copyFile(filepath.Join(e.Record.SourceDir, name), filepath.Join(files.Dir, name)) != nil {
			files.Lost = append(files.Lost, name)
			continue
		}
		allowance, room = allowance-growth, room-growth
		files.Kept = append(files.Kept, name)
	}
	slices.Sort(files.Kept)
	slices.Sort(files.Lost)
	e.Files = files
}

// sizes has the bytes that each file counts for, by its relative path.
type sizes map[string]int64

func (r *Record) writtenFiles() (written sizes, unreadable []string) {
	if r.SourceDir == "" {
		return nil, nil
	}
	written, unreadable = listFiles(r.SourceDir, r.SourceClock)
	if unsavedState, err := filepath.Rel(r.SourceDir, filepath.Join(r.ModuleDir, StateFile)); err == nil {
		delete(written, unsavedState)
	}
	return written, unreadable
}

// listFiles finds the regular files below dir that have changed since a time. It
// goes by the change time, because tar and cp -p set the modification time back.
func listFiles(dir string, since int64) (found sizes, unreadable []string) {
	found = sizes{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(dir, path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case changeTime(path) < since:
		case err != nil:
			unreadable = append(unreadable, name)
		case info.Mode().IsRegular():
			found[name] = max(info.Size(), blockSize)
		}
		return nil
	})
	return found, unreadable
}

func smallestFirst(files sizes) []string {
	return slices.SortedFunc(maps.Keys(files), func(a, b string) int {
		return cmp.Or(cmp.Compare(files[a], files[b]), cmp.Compare(a, b))
	})
}

// copyFile leaves what is at to alone if it fails.
func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	out, err := os.CreateTemp(filepath.Dir(to), ".copying-*")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), to)
}

// nextTick returns a change time that is later than that of any file now in dir, and no later than any to come.
func nextTick(dir string) (int64, error) {
	err := tree.Settle(dir)
	return changeTime(dir), err
}

type filesNote struct {
	Version int   `json:"version"`
	Files   Files `json:"files"`
}

// noteFiles leaves word of a killed host's files, since whoever settles its apply may be deploying another state.
func (e *Entry) noteFiles() {
	if e.Files != nil {
		_ = writeJSON(e.parent().notePath(e.stateID()), filesNote{noteVersion, *e.Files})
		e.Files = nil
	}
}

// TakeOrphanedFiles returns, once, the files of a state's apply whose host was
// killed, or else nil. Call it after [Peek] or [Open], which settle that apply.
func (d Dir) TakeOrphanedFiles(stateID string) *Files {
	note, _ := readJSON[filesNote](d.notePath(stateID), noteVersion)
	if note == nil || os.Remove(d.notePath(stateID)) != nil {
		return nil
	}
	return &note.Files
}

func (d Dir) notePath(stateID string) string { return d.path(filesDir, stateID+".json") }

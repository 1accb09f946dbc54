//go:build linux || darwin

package recovery

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// applying begins an apply of the module in "net", and returns the source directory.
func applying(t *testing.T, dir Dir) (*Entry, string) {
	t.Helper()
	source := t.TempDir()
	write(t, source, "net/main.tf", "packed")
	write(t, source, "net/inventory", "packed")
	entry, err := Open(t.Context(), dir.EntryDir("abc"), 0)
	must(t, err)
	must(t, entry.Begin(Record{SourceDir: source, ModuleDir: filepath.Join(source, "net")}))
	return entry, source
}

func succeed(t *testing.T, entry *Entry) *Files {
	t.Helper()
	must(t, entry.Settle(&tf.Outcome{}))
	entry.Close()
	return entry.Files
}

// kept reads a state's files, which must be private.
func kept(t *testing.T, dir Dir) map[string]string {
	t.Helper()
	texts, root := map[string]string{}, dir.path(filesDir, "abc")
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		equal(t, info.Mode().Perm()&0o077, 0)
		if !info.IsDir() {
			text, err := os.ReadFile(path)
			must(t, err)
			texts[path[len(root)+1:]] = string(text)
		}
		return nil
	}))
	return texts
}

func TestTheNewestOfEachWrittenFileIsKept(t *testing.T) {
	dir := Dir(t.TempDir())
	entry, source := applying(t, dir)
	write(t, source, "net/inventory", "first")
	write(t, source, "keys/unpacked", "key")
	must(t, os.Chtimes(filepath.Join(source, "keys/unpacked"), time.Unix(1, 0), time.Unix(1, 0)))
	must(t, os.Symlink(t.TempDir(), filepath.Join(source, "link")))
	equal(t, succeed(t, entry), &Files{Dir: dir.path(filesDir, "abc"), Kept: []string{"keys/unpacked", "net/inventory"}})

	entry, source = applying(t, dir)
	write(t, source, "net/inventory", "second")
	equal(t, succeed(t, entry).Kept, []string{"net/inventory"})

	entry, _ = applying(t, dir)
	equal(t, succeed(t, entry), nil)
	equal(t, kept(t, dir), map[string]string{"keys/unpacked": "key", "net/inventory": "second"})
}

func TestSmallFilesComeFirstAndEarlierOnesStay(t *testing.T) {
	dir := Dir(t.TempDir())
	write(t, dir.path(filesDir, "abc"), "earlier", "")
	must(t, os.Truncate(dir.path(filesDir, "abc", "earlier"), FilesLimit-2*blockSize))
	entry, source := applying(t, dir)
	write(t, source, "archive", string(make([]byte, 2*blockSize)))
	write(t, source, "key", "key")
	files := succeed(t, entry)
	equal(t, [][]string{files.Kept, files.Lost}, [][]string{{"key"}, {"archive"}})
	equal(t, absent(dir.path(filesDir, "abc", "earlier")), false)
}

func TestAKilledHostsFilesAreKeptAndReportedOnce(t *testing.T) {
	dir := Dir(t.TempDir())
	entry, source := applying(t, dir)
	write(t, source, "net/key", "key")
	write(t, source, "net/"+StateFile, wholeState)
	entry.Close()
	equal(t, peek(t, dir, "abc").Unsaved, true)
	equal(t, kept(t, dir), map[string]string{"net/key": "key"})
	equal(t, dir.TakeOrphanedFiles("abc").Kept, []string{"net/key"})
	equal(t, dir.TakeOrphanedFiles("abc"), nil)
}

func TestFilesThatCannotBeKeptBlockNothing(t *testing.T) {
	dir := Dir(t.TempDir())
	write(t, string(dir), filesDir, "an obstacle")
	entry, source := applying(t, dir)
	write(t, source, "key", "key")
	equal(t, succeed(t, entry).Lost, []string{"key"})
	equal(t, peek(t, dir, "abc"), nil)
}

package testkit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Files maps slash-separated names to contents. Files named *.sh are executable.
type Files map[string]string

// With is a copy of f with one file added or replaced.
func (f Files) With(name, content string) Files {
	changed := Files{}
	maps.Copy(changed, f)
	changed[name] = content
	return changed
}

// Archive packs the files and returns the path of the .tgz. The same files give the same bytes.
func Archive(t testing.TB, files Files) string {
	t.Helper()
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: int64(modeOf(name)), Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressor.Close())
	path := filepath.Join(t.TempDir(), "module.tgz")
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
	return path
}

// Dir writes the files into a new temporary directory and returns its path.
func Dir(t testing.TB, files Files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), modeOf(name)))
	}
	return dir
}

func readFiles(t testing.TB, dir string) Files {
	t.Helper()
	files, tree := Files{}, os.DirFS(dir)
	must(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func modeOf(name string) fs.FileMode {
	if strings.HasSuffix(name, ".sh") {
		return 0o755
	}
	return 0o644
}

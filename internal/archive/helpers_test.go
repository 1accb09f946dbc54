package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func typed(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}}
}

func folder(name string) entry           { return typed(tar.TypeDir, name, "") }
func symlink(name, target string) entry  { return typed(tar.TypeSymlink, name, target) }
func hardLink(name, target string) entry { return typed(tar.TypeLink, name, target) }

func (e entry) mode(mode int64) entry {
	e.Mode = mode
	return e
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tarOf(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		must(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func gzipOf(t testing.TB, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(content)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func tgz(t testing.TB, entries ...entry) []byte {
	t.Helper()
	return gzipOf(t, tarOf(t, entries...))
}

// unpack extracts into a directory of its own, and checks that nothing appears beside it.
func unpack(t testing.TB, packed []byte, limits Limits) (string, error) {
	t.Helper()
	parent := t.TempDir()
	dir := filepath.Join(parent, "out")
	extractErr := Extract(t.Context(), bytes.NewReader(packed), dir, limits)
	beside, err := os.ReadDir(parent)
	must(t, err)
	if len(beside) > 1 {
		t.Fatalf("written outside the directory: %v", beside)
	}
	return dir, extractErr
}

// tree describes entries as "MODE content", "MODE/" or "-> target".
type tree map[string]string

func wantTree(t *testing.T, packed []byte, want tree) {
	t.Helper()
	dir, err := unpack(t, packed, Limits{})
	must(t, err)
	got := tree{}
	must(t, walk(t.Context(), dir, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		must(t, err)
		if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky) != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		switch path := filepath.Join(dir, name); entry.Type() {
		case fs.ModeDir:
			got[name] = fmt.Sprintf("%o/", info.Mode().Perm())
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			must(t, err)
			got[name] = "-> " + target
		default:
			content, err := os.ReadFile(path)
			must(t, err)
			got[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), content)
		}
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("unpacked (-want +got):\n%s", diff)
	}
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v (%T), want an *Error with %q", err, err, want)
	}
}

package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzExtract tries its input in three ways, because checksums would keep nearly
// every mutation from the deeper layers: as a .tgz, as a tar, and as a list of entries.
func FuzzExtract(f *testing.F) {
	entries := []entry{folder("d"), file("d/a", "x"), symlink("s", "d/a"), hardLink("h", "d/a"), file(strings.Repeat("é", 60), "x")}
	f.Add(tgz(f, entries...))
	f.Add(tarOf(f, entries...))
	f.Add([]byte("5 d\n0 d/a\n2 s d/..\n1 h s\n0 s/d/b\n2 d/up ../s/.."))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, packed := range [][]byte{data, gzipOf(t, data), gzipOf(t, tarOfLines(string(data)))} {
			checkExtraction(t, packed)
		}
	})
}

// tarOfLines reads lines of "TYPE NAME [TARGET]", up to one that tar cannot hold.
func tarOfLines(lines string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for line := range strings.Lines(lines) {
		fields := append(strings.Fields(line), "")
		if len(fields) < 3 || w.WriteHeader(&tar.Header{Typeflag: fields[0][0], Name: fields[1], Linkname: fields[2]}) != nil {
			break
		}
	}
	_ = w.Close() // an unfinished archive is an input too
	return out.Bytes()
}

func checkExtraction(t *testing.T, packed []byte) {
	limits := Limits{Bytes: 1 << 16, Entries: 50}
	dir, err := unpack(t, packed, limits)
	if _, refused := errors.AsType[*Error](err); refused {
		return
	}
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	var used Limits
	must(t, walk(t.Context(), dir, func(name string, entry fs.DirEntry) error {
		used.Entries++
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			used.Bytes += info.Size()
		}
		if resolved, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil && !strings.HasPrefix(resolved+"/", dir+"/") {
			t.Errorf("%q leads to %q", name, resolved)
		}
		return nil
	}))
	if used.Bytes > limits.Bytes || used.Entries > limits.Entries {
		t.Errorf("unpacked %+v with limits of %+v", used, limits)
	}
}

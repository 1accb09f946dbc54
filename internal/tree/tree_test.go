//go:build linux || darwin

package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A layout describes each path as "dir MODE", "file MODE CONTENT" or "link TARGET".
type layout map[string]string

var sample = layout{
	"bin": "dir 755", "bin/run": "file 777 #!/bin/sh",
	"empty": "dir 770", "key": "file 400 k", "nothing": "file 644 ",
	"sealed": "dir 555", "sealed/file": "file 444 text",
	"inside": "link bin/run", "outside": "link /no/such/place",
	strings.Repeat("é", 100): "file 644 long",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// absent returns a path where nothing is yet.
func absent(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "tree")
	t.Cleanup(func() { must(t, Remove(dir)) })
	return dir
}

func build(t *testing.T, l layout) string {
	dir := absent(t)
	must(t, os.Mkdir(dir, 0o755))
	add(t, dir, l)
	return dir
}

func add(t *testing.T, dir string, l layout) {
	modes := dirModes{}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		path, fields := filepath.Join(dir, name), strings.SplitN(l[name], " ", 3)
		if fields[0] == "link" {
			must(t, os.Symlink(fields[1], path))
			continue
		}
		var mode fs.FileMode
		_, err := fmt.Sscanf(fields[1], "%o", &mode)
		must(t, err)
		if modes[path] = mode; fields[0] == "dir" {
			must(t, os.Mkdir(path, 0o700))
		} else {
			must(t, os.WriteFile(path, []byte(fields[2]), 0o600))
		}
	}
	must(t, modes.apply(os.Chmod))
}

func expect(t *testing.T, dir string, want layout) {
	t.Helper()
	got := layout{}
	must(t, walk(dir, func(n node) error {
		switch {
		case n.rel == ".":
		case n.IsDir():
			got[n.rel] = fmt.Sprintf("dir %o", n.Mode().Perm())
		case n.isLink():
			target, err := os.Readlink(n.path)
			got[n.rel] = "link " + target
			return err
		default:
			content, err := os.ReadFile(n.path)
			got[n.rel] = fmt.Sprintf("file %o %s", n.Mode().Perm(), content)
			return err
		}
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", dir, diff)
	}
}

// disguise changes a file's first byte but neither its size nor its modification time.
func disguise(t *testing.T, path string) {
	info, err := os.Stat(path)
	must(t, err)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteString("X")
	must(t, err)
	must(t, file.Close())
	must(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestCopyIsExactWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	src, dst := build(t, sample), filepath.Join(absent(t), "deeper")
	for range 2 {
		must(t, Copy(src, dst))
		expect(t, dst, sample)
	}
	disguise(t, filepath.Join(dst, "bin/run"))
	expect(t, src, sample)
}

func TestCopyMergesAndNeverWritesThroughALink(t *testing.T) {
	elsewhere := layout{"file": "file 644 untouched"}
	outside := build(t, elsewhere)
	dst := build(t, layout{
		"kept": "file 644 kept", "bin": "link " + outside, "key": "link " + outside + "/file",
		"inside": "dir 755", "inside/old": "file 644 old", "empty": "file 644 old",
	})
	must(t, MkdirPrivate(dst))
	must(t, Copy(build(t, sample), dst))
	want := maps.Clone(sample)
	want["kept"] = "file 644 kept"
	expect(t, dst, want)
	expect(t, outside, elsewhere)
	if info, err := os.Stat(dst); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the destination is no longer private: %v, %v", info.Mode(), err)
	}
}

func TestSpecialFilesAreNamed(t *testing.T) {
	dir := build(t, nil)
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for _, err := range []error{Copy(dir, absent(t)), WriteTar(&bytes.Buffer{}, dir, roomy)} {
		if err == nil || !strings.Contains(err.Error(), "pipe is not a file") {
			t.Errorf("got %v", err)
		}
	}
}

func TestMoveChanges(t *testing.T) {
	dir, dst := build(t, layout{
		"same": "file 644 same", "quiet": "dir 755", "mode": "file 644 m",
		"a": "dir 750", "a/b": "dir 755", "a/b/edited": "file 644 old", "a/same": "file 644 same",
	}), absent(t)
	snapshot, err := Take(dir)
	must(t, err)
	must(t, snapshot.MoveChanges(dir, dst))
	if _, err := os.Lstat(dst); err == nil {
		t.Fatal("the destination was created without a change")
	}

	disguise(t, filepath.Join(dir, "a/b/edited"))
	must(t, os.Chmod(filepath.Join(dir, "mode"), 0o755))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	add(t, dir, sample)
	must(t, snapshot.MoveChanges(dir, dst))
	want := layout{"mode": "file 755 m", "a": "dir 750", "a/b": "dir 755", "a/b/edited": "file 644 Xld"}
	maps.Copy(want, sample)
	expect(t, dst, want)
	if size, err := Size(dir); err != nil || size != int64(len("samesame")) {
		t.Errorf("%d bytes stayed behind (%v), want only the two unchanged files", size, err)
	}
}

func TestStampNoticesEveryChange(t *testing.T) {
	for name, change := range map[string]func(){
		"disguised edit": func() { disguise(t, "file") },
		"mode":           func() { must(t, os.Chmod("dir", 0o777)) },
		"new directory":  func() { must(t, os.Mkdir("new", 0o755)) },
		"removal":        func() { must(t, os.Remove("file")) },
		"link target":    func() { must(t, os.Remove("link")); must(t, os.Symlink("elif", "link")) },
	} {
		dir := build(t, layout{"file": "file 644 text", "dir": "dir 755", "link": "link file"})
		t.Chdir(dir)
		must(t, Settle(dir))
		before := stampOf(t, dir)
		if change(); stampOf(t, dir) == before {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func stampOf(t *testing.T, path string) string {
	stamp, err := Stamp(path)
	must(t, err)
	return stamp
}

func TestStampSurvivesReadingAndMoving(t *testing.T) {
	dir, moved := build(t, sample), absent(t)
	before := stampOf(t, dir)
	must(t, Copy(dir, absent(t)))
	must(t, os.Rename(dir, moved))
	if stampOf(t, moved) != before {
		t.Error("the stamp changed")
	}
	if stampOf(t, filepath.Join(moved, "inside")) != stampOf(t, filepath.Join(moved, "bin/run")) {
		t.Error("a link's stamp is not that of its file")
	}
}

var roomy = TarLimits{Entries: 1000, Bytes: 1 << 20}

func TestTarRoundTrip(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	var stream bytes.Buffer
	dst := absent(t)
	must(t, WriteTar(&stream, build(t, sample), roomy))
	must(t, ReadTar(&stream, dst, roomy))
	expect(t, dst, sample)
}

func TestWritingAndReadingHaveTheSameLimits(t *testing.T) {
	var stream bytes.Buffer
	dir, exact := build(t, layout{"dir": "dir 755", "dir/a": "file 644 123", "b": "file 644 45"}), TarLimits{Entries: 3, Bytes: 5}
	must(t, WriteTar(&stream, dir, exact))
	must(t, ReadTar(bytes.NewReader(stream.Bytes()), absent(t), exact))
	for _, tight := range []TarLimits{{Entries: 2, Bytes: 5}, {Entries: 3, Bytes: 4}} {
		for _, err := range []error{WriteTar(&bytes.Buffer{}, dir, tight), ReadTar(bytes.NewReader(stream.Bytes()), absent(t), tight)} {
			if !errors.Is(err, ErrTooLarge) {
				t.Errorf("%+v: got %v", tight, err)
			}
		}
	}
}

func TestReadTarRefuses(t *testing.T) {
	outside := build(t, nil)
	file := func(name string) tar.Header { return tar.Header{Typeflag: tar.TypeReg, Name: name} }
	link := func(target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: target}
	}
	for name, headers := range map[string][]tar.Header{
		"parent":              {file("../file")},
		"absolute":            {file(outside + "/file")},
		"below an outer link": {link(outside), file("link/file")},
		"below an inner link": {link("."), file("link/file")},
		"over a link":         {link("file"), file("link")},
		"implied directory":   {file("dir/file")},
		"hard link":           {file("file"), {Typeflag: tar.TypeLink, Name: "hard", Linkname: "file"}},
	} {
		var stream bytes.Buffer
		tw := tar.NewWriter(&stream)
		for _, header := range headers {
			must(t, tw.WriteHeader(&header))
		}
		must(t, tw.Close())
		if err := ReadTar(&stream, absent(t), roomy); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	expect(t, outside, layout{})
}

func TestWriteFileReplacesPrivatelyAndLeavesNothingElse(t *testing.T) {
	dir := build(t, layout{"file": "file 644 old", "dir": "dir 755"})
	must(t, WriteFile(filepath.Join(dir, "file"), []byte("new")))
	if WriteFile(filepath.Join(dir, "dir"), nil) == nil {
		t.Error("a directory was replaced")
	}
	expect(t, dir, layout{"file": "file 600 new", "dir": "dir 755"})
}

func TestNoExecAgreesWithTheMountTable(t *testing.T) {
	table, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		t.Skip("no mount table")
	}
	noExec := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		noExec[fields[1]] = strings.Contains(fields[3], "noexec")
	}
	for _, dir := range []string{"/", "/proc", "/dev/shm"} {
		if want, mounted := noExec[dir]; mounted && NoExec(dir) != want {
			t.Errorf("NoExec(%q) = %t", dir, !want)
		}
	}
}

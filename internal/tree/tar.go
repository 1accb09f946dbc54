package tree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	longestName = 255
	longestPath = 4095
	deepestPath = 128
)

// The faults of a tar, as opposed to those of the disk or of the stream that it is on.
var (
	ErrMalformed = errors.New("its files are not as they are written")
	ErrTooLarge  = errors.New("it is over a limit")
)

// TarLimits bound a tar. What [WriteTar] writes within them, [ReadTar] reads.
type TarLimits struct {
	Entries int
	// Bytes is the total size of the files.
	Bytes int64
}

// A tally counts towards the limits.
type tally struct{ limits, used TarLimits }

func (t *tally) add(header *tar.Header) error {
	parts := strings.Split(strings.TrimSuffix(header.Name, "/"), "/")
	switch t.used.Entries++; {
	case t.used.Entries > t.limits.Entries:
		return fmt.Errorf("%w: more than %d files", ErrTooLarge, t.limits.Entries)
	case header.Size > t.limits.Bytes-t.used.Bytes:
		return fmt.Errorf("%w: more than %d bytes of files", ErrTooLarge, t.limits.Bytes)
	case len(parts) > deepestPath:
		return fmt.Errorf("%w: the path %.80q has more than %d levels", ErrTooLarge, header.Name, deepestPath)
	case max(len(header.Name), len(header.Linkname)) > longestPath, slices.ContainsFunc(parts, func(name string) bool { return len(name) > longestName }):
		return fmt.Errorf("%w: the path %.80q, or where it links to, is longer than a file system takes", ErrTooLarge, header.Name)
	}
	t.used.Bytes += max(header.Size, 0)
	return nil
}

// WriteTar writes the files, links and directories of dir to w. Times and owners are left out.
func WriteTar(w io.Writer, dir string, limits TarLimits) error {
	entries, written := tar.NewWriter(w), tally{limits: limits}
	err := walk(dir, func(n node) error {
		if n.rel == "." {
			return nil
		}
		header, err := headerOf(n)
		if err != nil {
			return err
		}
		if err := written.add(header); err != nil {
			return err
		}
		if err := entries.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file, err := os.Open(n.path)
		if err != nil {
			return err
		}
		_, err = io.Copy(entries, file)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return err
	}
	return entries.Close()
}

func headerOf(n node) (header *tar.Header, err error) {
	header = &tar.Header{Name: filepath.ToSlash(n.rel), Mode: int64(n.Mode().Perm())}
	for mode, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if n.Mode()&mode != 0 {
			header.Mode |= bit
		}
	}
	switch {
	case n.isSpecial():
		err = errSpecial(n.path)
	case n.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, header.Name+"/"
	case n.isLink():
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(n.path)
	default:
		header.Typeflag, header.Size = tar.TypeReg, n.Size()
	}
	return header, err
}

// ReadTar unpacks what [WriteTar] wrote into dir, which it creates. A link may
// point anywhere, so each entry must be new, and in a directory listed before it.
// A failure of r itself may show as [ErrMalformed], with that failure as its cause.
func ReadTar(r io.Reader, dir string, limits TarLimits) (err error) {
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	entries, read, dirs := tar.NewReader(r), tally{limits: limits}, dirModes{}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return dirs.apply(root.Chmod)
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrMalformed, err)
		}
		if err := read.add(header); err != nil {
			return err
		}
		if err := unpack(root, dirs, header, content{entries}); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w: %.80q is there twice", ErrMalformed, header.Name)
		} else if err != nil {
			return err
		}
	}
}

func unpack(root *os.Root, dirs dirModes, header *tar.Header, content io.Reader) error {
	name := filepath.Clean(filepath.FromSlash(header.Name))
	_, inListedDir := dirs[filepath.Dir(name)]
	switch {
	case name == "." || !filepath.IsLocal(name) || !inListedDir && filepath.Dir(name) != ".":
		return fmt.Errorf("%w: %.80q is in none of its directories", ErrMalformed, header.Name)
	case header.Typeflag == tar.TypeDir:
		dirs[name] = header.FileInfo().Mode()
		return root.Mkdir(name, privateDir)
	case header.Typeflag == tar.TypeSymlink && header.Linkname != "":
		return root.Symlink(header.Linkname, name)
	case header.Typeflag == tar.TypeReg:
		return createFile(root.OpenFile, name, header.FileInfo().Mode(), content)
	}
	return fmt.Errorf("%w: %.80q is not a file, a directory or a symbolic link", ErrMalformed, header.Name)
}

// content marks the errors of reading a file, so that they can be told from those of writing it.
type content struct{ io.Reader }

func (c content) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
		err = fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return n, err
}

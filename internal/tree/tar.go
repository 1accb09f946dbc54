package tree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// WriteTar adds the files, links and directories of dir to tw, under prefix,
// which may be empty. Times and owners are left out.
func WriteTar(tw *tar.Writer, dir, prefix string) error {
	return walk(dir, func(n node) error {
		name := path.Join(prefix, filepath.ToSlash(n.rel))
		if name == "." {
			return nil
		}
		return writeEntry(tw, n, name)
	})
}

func writeEntry(tw *tar.Writer, n node, name string) error {
	if n.isSpecial() {
		return errSpecial(n.path)
	}
	header := &tar.Header{Name: name, Mode: int64(n.Mode().Perm())}
	for mode, bit := range map[fs.FileMode]int64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if n.Mode()&mode != 0 {
			header.Mode |= bit
		}
	}
	switch {
	case n.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		return tw.WriteHeader(header)
	case n.isLink():
		target, err := os.Readlink(n.path)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
		return tw.WriteHeader(header)
	}
	header.Typeflag, header.Size = tar.TypeReg, n.Size()
	if err := tw.WriteHeader(header); err != nil {
		return err
	}
	file, err := os.Open(n.path)
	if err != nil {
		return err
	}
	_, err = io.Copy(tw, file)
	return errors.Join(err, file.Close())
}

// ReadTar unpacks the rest of tr into dir, which it creates. A link may point
// anywhere, so an entry below one is refused, as is one that exists already.
func ReadTar(tr *tar.Reader, dir string) (err error) {
	if err := os.MkdirAll(dir, privateDir); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	u := unpacker{root: root, dirs: map[string]bool{".": true}, modes: dirModes{}}
	for {
		header, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return u.modes.apply(root.Chmod)
		}
		if err != nil {
			return err
		}
		if err := u.unpack(header, tr); err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
	}
}

type unpacker struct {
	root  *os.Root
	dirs  map[string]bool // known to be real directories
	modes dirModes
}

func (u unpacker) unpack(header *tar.Header, content io.Reader) error {
	name := filepath.Clean(filepath.FromSlash(header.Name))
	if !filepath.IsLocal(name) {
		return errors.New("the path leaves the archive")
	}
	if err := u.mkdirAll(filepath.Dir(name)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		u.modes[name] = header.FileInfo().Mode()
		return u.mkdirAll(name)
	case tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, name)
	case tar.TypeReg:
		return createFile(u.root.OpenFile, name, header.FileInfo().Mode(), content)
	default:
		return errSpecial("it")
	}
}

// mkdirAll differs from os.Root's, which follows links that stay inside.
func (u unpacker) mkdirAll(dir string) error {
	if u.dirs[dir] {
		return nil
	}
	if err := u.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if info, err := u.root.Lstat(dir); err != nil || !info.IsDir() {
		if err := u.root.Mkdir(dir, privateDir); err != nil {
			return err
		}
	}
	u.dirs[dir] = true
	return nil
}

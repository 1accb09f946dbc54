// Package archive unpacks and writes artifacts: tar archives compressed with gzip.
package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// Entries of GNU tar that archive/tar has no name for.
const (
	typeVolumeLabel = 'V' // from --label
	typeListedDir   = 'D' // a directory, from --listed-incremental
)

// Error is a fault of the archive, as opposed to one of the machine that reads it.
type Error struct {
	Entry string // the entry at fault, if one is
	Cause string
}

func (e *Error) Error() string {
	if e.Entry == "" {
		return e.Cause
	}
	return fmt.Sprintf("entry %.200q: %s", e.Entry, e.Cause)
}

func faultf(format string, args ...any) error {
	return &Error{Cause: fmt.Sprintf(format, args...)}
}

// blame names the entry in an *Error, and passes other errors on.
func blame(entry string, err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return &Error{Entry: entry, Cause: fault.Cause}
	}
	return err
}

// Extract unpacks the .tgz in r into dir, an empty directory that it creates if
// need be. A fault of the archive is an [*Error]. After any error, dir holds a
// part of the archive, with unchecked links, and is fit only for removal.
func Extract(ctx context.Context, r io.Reader, dir string, limits Limits) error {
	entries, err := openStream(ctx, r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	x := &extractor{root: root, budget: newBudget(limits), buffer: make([]byte, 128<<10)}
	defer x.leave()
	for {
		header, err := entries.next()
		if errors.Is(err, io.EOF) {
			return x.checkLinks(ctx)
		}
		if err != nil {
			return err
		}
		if err := x.extract(header, entries); err != nil {
			return blame(header.Name, err)
		}
	}
}

// extractor keeps no list of entries: the file system is the record, so memory
// stays flat, and names compare as they do there.
type extractor struct {
	budget
	root     *os.Root
	buffer   []byte
	hasLinks bool

	// Neighbours in an archive mostly share a directory, so the last stays open.
	current     *os.Root
	currentName string
}

func (x *extractor) extract(header *tar.Header, content io.Reader) error {
	if err := x.charge(1, 0); err != nil || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	name, err := cleanName(header.Name)
	if err != nil {
		return err
	}
	// Any other change would show in the hashes that archive_file computes.
	mode := header.FileInfo().Mode().Perm() | 0o400
	switch kind := header.Typeflag; {
	case isLitter(name), kind == typeVolumeLabel:
		return x.skip(header.Size, content)
	case kind == typeListedDir:
		return cmp.Or(x.skip(header.Size, content), x.directory(name, mode|0o700))
	case kind == tar.TypeDir:
		return x.directory(name, mode|0o700)
	case kind == tar.TypeReg, kind == tar.TypeGNUSparse, kind == tar.TypeCont:
		return x.file(name, mode, header.Size, content)
	case kind == tar.TypeSymlink:
		return x.symlink(name, header.Linkname)
	case kind == tar.TypeLink:
		return x.hardLink(name, header.Linkname)
	case kind == tar.TypeFifo:
		return special("a named pipe")
	case kind == tar.TypeChar, kind == tar.TypeBlock:
		return special("a device")
	default:
		return special(fmt.Sprintf("of tar type %q", kind))
	}
}

func special(kind string) error {
	return faultf("it is a special file (%s); only files, directories and links are allowed", kind)
}

func (x *extractor) skip(size int64, content io.Reader) error {
	if err := x.charge(0, size); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, content)
	return err
}

func (x *extractor) directory(name string, mode fs.FileMode) error {
	if name == "." { // it is the caller's, and stays private
		return nil
	}
	resolved, err := x.makeDirs(name, true)
	if err != nil || resolved == "." {
		return err
	}
	return x.root.Chmod(resolved, mode)
}

func (x *extractor) file(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if err := x.charge(0, size); err != nil {
		return err
	}
	var file *os.File
	err := x.create(name, func(dir *os.Root, base string) (err error) {
		file, err = dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	// The wrapper hides ReadFrom, which would allocate a buffer for every file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, io.LimitReader(content, size), x.buffer)
	return cmp.Or(err, file.Chmod(mode), file.Close())
}

func (x *extractor) symlink(name, target string) error {
	if err := checkTarget(target); err != nil {
		return err
	}
	x.hasLinks = true
	return x.create(name, func(dir *os.Root, base string) error { return dir.Symlink(target, base) })
}

// hardLink makes a copy, and counts it: every target's run copies it too.
func (x *extractor) hardLink(name, target string) error {
	source, err := cleanName(target)
	if err != nil {
		return faultf("it is a hard link to %.200q: %v", target, err)
	}
	dir, err := resolve(x.root.Name(), path.Dir(source))
	if err != nil {
		return err
	}
	source = path.Join(dir, path.Base(source))
	info, err := x.root.Lstat(source)
	switch {
	case isAbsent(err) || err == nil && info.IsDir():
		return faultf("it is a hard link to %.200q, which is not an earlier file of the archive", target)
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err = x.root.Readlink(source); err != nil {
			return err
		}
		return x.symlink(name, target)
	}
	// Opened first, because GNU tar writes a file named twice as a link to itself.
	original, err := x.root.Open(source)
	if err != nil {
		return err
	}
	defer original.Close()
	return x.file(name, info.Mode().Perm(), info.Size(), original)
}

package archive

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// mark, in the gzip header, is how [WasWritten] knows an archive.
const mark = "packed by tfdeploy"

// Filter reports whether to keep the entry of a slash-separated name. To leave
// out all that a directory holds, it returns [fs.SkipDir].
type Filter func(name string, entry fs.DirEntry) (bool, error)

// Write writes what keep accepts of dir to w, as a .tgz. The bytes depend only
// on names, contents, link targets and the files' permissions, which archive_file
// hashes. A special file or a link that leaves dir is an [*Error].
func Write(ctx context.Context, w io.Writer, dir string, keep Filter) error {
	packed := gzip.NewWriter(w)
	packed.Comment = mark
	entries := tar.NewWriter(packed)
	err := walk(ctx, dir, func(name string, entry fs.DirEntry) error {
		if kept, err := keep(name, entry); err != nil || !kept {
			return err
		}
		return blame(name, writeEntry(entries, dir, name, entry))
	})
	if err != nil {
		return err
	}
	if err := entries.Close(); err != nil {
		return err
	}
	return packed.Close()
}

// WasWritten reports whether r starts as what [Write] writes does.
func WasWritten(r io.Reader) bool {
	packed, err := gzip.NewReader(r)
	return err == nil && packed.Comment == mark
}

func writeEntry(w *tar.Writer, dir, name string, entry fs.DirEntry) (err error) {
	if _, err := resolve(dir, name); err != nil {
		return err
	}
	// Not the epoch, which GNU tar warns about and zip cannot store.
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	switch entry.Type() {
	case 0:
		return writeFile(w, header, filepath.Join(dir, name))
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = linkTarget(dir, name); err != nil {
			return err
		}
	default:
		return special("a pipe, socket or device")
	}
	return w.WriteHeader(header)
}

func writeFile(w *tar.Writer, header *tar.Header, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size, header.Mode = tar.TypeReg, info.Size(), int64(info.Mode().Perm())
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(w, file, header.Size); err != nil {
		return fmt.Errorf("packing %q: %w", header.Name, err)
	}
	return nil
}

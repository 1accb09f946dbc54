package durable

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
)

// creating keeps SQLite away from a new file until we have closed it, which ends all of the process's locks on it.
var creating sync.Mutex

// makePrivate creates a SQLite file that only its owner can use, or takes others' rights
// to one that exists. SQLite gives the same mode to the files that it makes beside it.
func makePrivate(address *url.URL) error {
	path := sqlitePath(address)
	if err := createPrivate(path); err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		info, err := os.Stat(name)
		if err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
			err = os.Chmod(name, info.Mode().Perm()&^0o077)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func createPrivate(path string) error {
	creating.Lock()
	defer creating.Unlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// sqlitePath reads sqlite:PATH and sqlite:file:PATH as DBOS and its driver do.
func sqlitePath(address *url.URL) string {
	path := cmp.Or(address.Opaque, address.Path)
	if uri, err := url.Parse(path); err == nil && uri.Scheme == "file" {
		if path, err = url.PathUnescape(cmp.Or(uri.Opaque, uri.EscapedPath())); err != nil {
			return uri.Opaque
		}
	}
	return path
}

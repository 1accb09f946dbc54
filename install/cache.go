package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	cacheFormat  = "v1"
	checksumFile = "SHA256"
)

// A cacheEntry is a directory with one release's program and that program's
// checksum. It appears whole, by a rename, so reading it takes no lock.
type cacheEntry struct{ dir, binary string }

func cacheEntryFor(cacheDir, binary, version string) (cacheEntry, error) {
	if cacheDir == "" {
		return cacheEntry{}, errors.New("a pinned engine needs a cache directory")
	}
	dir, err := filepath.Abs(filepath.Join(cacheDir, "engines", cacheFormat, binary+"_"+version+"_"+runtime.GOOS+"_"+runtime.GOARCH))
	return cacheEntry{dir, binary}, err
}

func (e cacheEntry) program() string { return filepath.Join(e.dir, e.binary) }

// intact reports whether the program is there, executable, and as it was when it was verified.
func (e cacheEntry) intact() bool {
	recorded, err := os.ReadFile(filepath.Join(e.dir, checksumFile))
	if err != nil {
		return false
	}
	if info, err := os.Stat(e.program()); err != nil || info.Mode()&0o100 == 0 {
		return false
	}
	actual, err := checksum(e.program())
	return err == nil && actual == string(recorded)
}

// fill has download put the program in a fresh directory, which then becomes the
// entry. Of several callers at once, one downloads and the others wait for it.
func (e cacheEntry) fill(ctx context.Context, download func(dir string) error) error {
	if err := os.MkdirAll(filepath.Dir(e.dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(e.dir + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	if e.intact() {
		return nil
	}

	// The name is fixed, so that what a killed process left is cleared here.
	fresh := cacheEntry{e.dir + ".partial", e.binary}
	if err := errors.Join(os.RemoveAll(e.dir), os.RemoveAll(fresh.dir), os.Mkdir(fresh.dir, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(fresh.dir)
	if err := download(fresh.dir); err != nil {
		return err
	}
	sum, err := checksum(fresh.program())
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(fresh.dir, checksumFile), []byte(sum), 0o644); err != nil {
		return err
	}
	return os.Rename(fresh.dir, e.dir)
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)) + "\n", err
}

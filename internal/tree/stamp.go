package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// A state is what can be known of a node without reading it. The change time
// matters most: unlike the modification time, a writer cannot set it.
type state struct {
	mode               fs.FileMode
	inode              uint64
	size, mtime, ctime int64
}

func stateOf(info fs.FileInfo) state {
	inode, ctime := inodeOf(info)
	if info.IsDir() {
		// Its entries speak for a directory, so moving a tree does not change it.
		return state{mode: info.Mode(), inode: inode}
	}
	return state{info.Mode(), inode, info.Size(), info.ModTime().UnixNano(), ctime}
}

// Stamp returns a digest of a file or tree that changes whenever that does, even
// if sizes and modification times are kept. It reads no contents. If path itself
// is a link, it is followed. For a tree that was just written, see Settle.
func Stamp(path string) (string, error) {
	digest := sha256.New()
	err := walk(path, func(n node) (err error) {
		var target string
		if n.isLink() {
			if target, err = os.Readlink(n.path); err != nil {
				return err
			}
		}
		s := stateOf(n.FileInfo)
		_, err = fmt.Fprintf(digest, "%q %q %o %d %d %d %d\n", n.rel, target, uint32(s.mode), s.inode, s.size, s.mtime, s.ctime)
		return err
	})
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// Settle waits for the clock of dir's file system to tick. Until then, a change
// to a file that was just written could leave its change time as it was.
func Settle(dir string) error {
	const coarsestTick = 2 * time.Second
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	now := func() (int64, error) {
		if err := os.Chmod(dir, info.Mode()); err != nil {
			return 0, err
		}
		touched, err := os.Stat(dir)
		if err != nil {
			return 0, err
		}
		_, ctime := inodeOf(touched)
		return ctime, nil
	}
	first, err := now()
	if err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) <= coarsestTick; time.Sleep(time.Millisecond) {
		if later, err := now(); err != nil || later != first {
			return err
		}
	}
	return nil
}

//go:build unix

package workdir

import (
	"io/fs"
	"os"
	"syscall"
)

// ownedByUs keeps a sweep from trusting what another user put in a shared directory.
func ownedByUs(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

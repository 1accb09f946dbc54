//go:build linux || darwin

package recovery

import (
	"math"

	"golang.org/x/sys/unix"
)

// changeTime is in nanoseconds, and zero for a file that cannot be examined.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return stat.Ctim.Nano()
}

// freeRoom is the bytes that dir's file system can still take. One that does not say has no bound.
func freeRoom(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(min(stat.Bavail*uint64(stat.Bsize), math.MaxInt64))
}

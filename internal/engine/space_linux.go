package engine

import (
	"os"

	"golang.org/x/sys/unix"
)

// Both do nothing on a file system that cannot, such as NFS before version 4.2.

// Allocate holds blocks for a file without making it longer.
func Allocate(file *os.File, offset, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

// PunchHole gives back the blocks of a part of a file, which then reads as zeros.
func PunchHole(file *os.File, offset, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, offset, length)
}

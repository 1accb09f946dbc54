package engine

import (
	"os"

	"golang.org/x/sys/unix"
)

// Both do nothing on a file system that cannot, such as NFS before version 4.2.

// allocate holds blocks for a file without making it longer.
func allocate(file *os.File, offset, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

func punchHole(file *os.File, offset, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, offset, length)
}

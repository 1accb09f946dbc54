package engine

import (
	"os"

	"golang.org/x/sys/unix"
)

// Allocate does nothing, as macOS cannot hold blocks at a given offset.
func Allocate(*os.File, int64, int64) {}

// PunchHole gives back the blocks of a part of a file, which then reads as zeros.
func PunchHole(file *os.File, offset, length int64) {
	// The call takes an fpunchhole_t, which is laid out like the start of this.
	_ = unix.FcntlFstore(file.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Offset: offset, Length: length})
}

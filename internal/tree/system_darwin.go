package tree

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const mountedNoExec = unix.MNT_NOEXEC

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

package tree

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const mountedNoExec = unix.ST_NOEXEC

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

package engine

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

func signalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) bool { return false }

// startTime tells a process from a later one with the same ID. It is empty for one that has exited.
func startTime(pid int) string {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return ""
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
}

// BootID changes when the machine restarts.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

package engine

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func signalOnParentDeath(*syscall.SysProcAttr, syscall.Signal) bool { return false }

func processIDs() []int {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for _, info := range all {
		pids = append(pids, int(info.Proc.P_pid))
	}
	return pids
}

// killMarked does nothing, as only Linux has a file with another process's environment.
func killMarked(string) {}

// BootID changes when the machine restarts.
func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

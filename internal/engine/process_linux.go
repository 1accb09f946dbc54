package engine

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

func signalOnParentDeath(attr *syscall.SysProcAttr, signal syscall.Signal) bool {
	attr.Pdeathsig = signal
	return true
}

// startTime tells a process from a later one with the same ID. It is empty for one that has exited.
func startTime(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The program's name, in parentheses, may hold anything.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const state, started = 0, 19
	if len(fields) <= started || fields[state] == "Z" || fields[state] == "X" {
		return ""
	}
	return fields[started]
}

// BootID changes when the machine restarts.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

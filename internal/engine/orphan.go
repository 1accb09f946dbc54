package engine

import (
	"fmt"
	"os"
	"path/filepath"
)

const processFile = "process"

func recordProcess(logDir string, pid int) {
	// The engine runs already, and a full disk is no reason to stop it.
	_ = os.WriteFile(filepath.Join(logDir, processFile), fmt.Appendln(nil, pid, startTime(pid), BootID()), 0o600)
}

// Running reports whether the engine that logs to logDir is alive. Any process
// may ask, which is how a host finds the engine of one that was killed.
func Running(logDir string) bool {
	record, _ := os.ReadFile(filepath.Join(logDir, processFile))
	var pid int
	var started, boot string
	n, _ := fmt.Sscan(string(record), &pid, &started, &boot)
	return n >= 2 && started == startTime(pid) && boot == BootID()
}

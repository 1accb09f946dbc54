package chaos

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A Process is an engine, a provider, or something that a provisioner has started.
type Process struct {
	ID      int
	Program string
}

// ProcessesIn lists the live processes whose working directory is, or was, below
// dir. It needs Linux, and finds none elsewhere.
func ProcessesIn(dir string) []Process {
	entries, _ := os.ReadDir("/proc")
	var found []Process
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if path := filepath.Join("/proc", entry.Name()); strings.HasPrefix(workingDir(path), dir+"/") {
			program, _ := os.Readlink(filepath.Join(path, "exe"))
			found = append(found, Process{id, filepath.Base(program)})
		}
	}
	return found
}

// workingDir asks each thread, since a process that is exiting keeps its files and locks until the last has gone.
func workingDir(process string) string {
	if dir, err := os.Readlink(filepath.Join(process, "cwd")); err == nil {
		return dir
	}
	threads, _ := filepath.Glob(filepath.Join(process, "task", "*", "cwd"))
	for _, link := range threads {
		if dir, err := os.Readlink(link); err == nil {
			return dir
		}
	}
	return ""
}

// Survivors is [ProcessesIn] after those that are dying have had time to.
func Survivors(dir string, patience time.Duration) []Process {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if found := ProcessesIn(dir); len(found) == 0 || time.Now().After(deadline) {
			return found
		}
	}
}

// KillIn kills a process below dir whose program's name passes the test, and reports whether there was one.
func KillIn(dir string, named func(program string) bool) bool {
	for _, found := range ProcessesIn(dir) {
		if process, err := os.FindProcess(found.ID); err == nil {
			killed := named(found.Program) && process.Kill() == nil
			if _ = process.Release(); killed {
				return true
			}
		}
	}
	return false
}

// IsProvider is a test for [KillIn].
func IsProvider(program string) bool { return strings.HasPrefix(program, "terraform-provider-") }

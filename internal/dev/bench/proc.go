package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// procText is a file of /proc that has a "name: value" on each line.
type procText string

// procFile is empty for a process that has ended.
func procFile(path string) procText {
	data, _ := os.ReadFile(path)
	return procText(data)
}

func (p procText) field(name string) string {
	for line := range strings.Lines(string(p)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (p procText) bytes(name string) int64 {
	var kilobytes int64
	_, _ = fmt.Sscanf(p.field(name), "%d kB", &kilobytes) // A zombie has no such field.
	return kilobytes << 10
}

// A family tells which processes descend from this one. It remembers, since a
// look at every process in every sample would itself be a load on the machine.
type family map[string]bool

// newFamily leaves out the processes that run already, such as servers.
func newFamily() family {
	f := family{}
	for _, pid := range processes() {
		f[pid] = false
	}
	return f
}

// memory sums what the living members hold of their own. Their executables are
// left out, since those pages are shared and the kernel can drop them.
func (f family) memory() (bytes int64) {
	living := processes()
	maps.DeleteFunc(f, func(pid string, _ bool) bool { return !slices.Contains(living, pid) }) // IDs are used again.
	for _, pid := range living {
		if f.includes(pid) {
			bytes += status(pid).bytes("RssAnon")
		}
	}
	return bytes
}

func (f family) includes(pid string) bool {
	if _, known := f[pid]; !known {
		parent := status(pid).field("PPid")
		f[pid] = parent == fmt.Sprint(os.Getpid()) || parent != "" && f.includes(parent)
	}
	return f[pid]
}

func status(pid string) procText { return procFile("/proc/" + pid + "/status") }

func processes() (pids []string) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if name := entry.Name(); name[0] >= '0' && name[0] <= '9' {
			pids = append(pids, name)
		}
	}
	return pids
}

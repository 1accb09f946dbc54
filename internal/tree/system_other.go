//go:build !linux && !darwin

package tree

import "io/fs"

// NoExec reports false: no engine runs on this system, which only has to compile.
func NoExec(string) bool { return false }

func inodeOf(fs.FileInfo) (number uint64, ctime int64) { return 0, 0 }

func isOwned(fs.FileInfo) bool { return true }

//go:build !linux && !darwin

package recovery

// No engine runs on these systems, which only have to compile.

func changeTime(string) int64 { return 0 }
func freeRoom(string) int64   { return 0 }

//go:build !linux && !darwin

package engine

import "os"

// Supported says whether engines can run on this operating system.
const Supported = false

type process struct {
	*os.Process
	exited chan struct{}
	state  *os.ProcessState
}

func start(Command, *os.File, *os.File) (*process, error) { return nil, ErrUnsupported }

func (*process) interrupt() {}
func (*process) kill()      {}

func killMarked(string) {}

// Allocate does nothing here.
func Allocate(*os.File, int64, int64) {}

// PunchHole does nothing here.
func PunchHole(*os.File, int64, int64) {}

// BootID changes when the machine restarts.
func BootID() string { return "" }

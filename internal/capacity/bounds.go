package capacity

import (
	"math"
	"runtime"
)

// enginesPerCore bounds even engines that sleep, since each holds files and
// connections, and they may all wake at once.
const enginesPerCore = 16

// A usage is what the engines that work take of the machine.
type usage struct {
	engines int
	memory  int64
	cores   float64
}

// bounds is the greatest usage that is allowed.
type bounds usage

func fixedBounds(engines int) bounds {
	return bounds{engines: engines, memory: math.MaxInt64, cores: math.Inf(1)}
}

// machineBounds takes the cores from GOMAXPROCS, which follows a control group's quota.
func machineBounds() bounds {
	b := boundsOf(runtime.GOMAXPROCS(0), Memory())
	if runtime.GOOS != "linux" { // Nothing tells which engines sleep.
		b.engines = int(b.cores)
	}
	return b
}

func boundsOf(cores int, memory int64) bounds {
	cores = max(2, cores) // So that one long command does not hold up all others.
	return bounds{
		engines: cores * enginesPerCore,
		memory:  memory / 4 * 3, // The host and the system need the rest.
		cores:   float64(cores),
	}
}

// hasRoom lets an engine that is larger than the machine run alone.
func (b bounds) hasRoom(used usage, memory int64) bool {
	return used.engines == 0 || used.engines < b.engines && memory <= b.memory-used.memory
}

// hasCore is content with half of one, so that no core idles for a rounding error.
func (b bounds) hasCore(used usage) bool { return b.cores-used.cores >= 0.5 }

// Package capacity tells how much the machine, or the container, has to give.
package capacity

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Memory returns the bytes that engines may use here: the lesser of the system's
// memory and the control group's limit. If neither is known, nothing bounds
// them, and it returns math.MaxInt64.
func Memory() int64 { return least(memlimit.FromSystem, memlimit.FromCgroup) }

func least(limits ...memlimit.Provider) int64 {
	lowest := int64(math.MaxInt64)
	for _, limit := range limits {
		if bytes, err := limit(); err == nil && bytes > 0 && bytes <= math.MaxInt64 {
			lowest = min(lowest, int64(bytes))
		}
	}
	return lowest
}

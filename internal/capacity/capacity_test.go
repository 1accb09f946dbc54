package capacity

import (
	"math"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestTheLeastKnownLimitCounts(t *testing.T) {
	unknown := func() (uint64, error) { return 1, memlimit.ErrNoCgroup }
	for want, limits := range map[int64][]memlimit.Provider{
		512:           {memlimit.Limit(4096), memlimit.Limit(512)},
		4096:          {memlimit.Limit(4096), memlimit.Limit(math.MaxUint64), unknown},
		math.MaxInt64: {unknown, memlimit.Limit(0)},
	} {
		if got := least(limits...); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestThisMachineIsMeasured(t *testing.T) {
	if got := Memory(); got < 1<<20 || got == math.MaxInt64 {
		t.Errorf("Memory() = %d", got)
	}
}

package chaos

import (
	"sync/atomic"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

// A step is the time from one of a deploy's events to the next.
type step int32

const (
	preparing step = iota
	initializing
	planning
	startingApply
	building // the first of two steps for each object: from its start, and from its end
	ended    = building + 2*objects
)

func (s step) String() string {
	if s == ended {
		return "6 too late"
	}
	return []string{"1 prepare", "2 init", "3 plan", "4 apply, starting", "5 apply, building"}[min(s, building)]
}

// after is the step that an event leads to.
func (s step) after(event tfdeploy.Event) step {
	phases := map[tfdeploy.Phase]step{
		tfdeploy.PhaseInit: initializing, tfdeploy.PhasePlan: planning, tfdeploy.PhaseApply: startingApply, tfdeploy.PhaseOutputs: ended,
	}
	switch event.Kind {
	case tfdeploy.EventPhase:
		return max(s, phases[event.Phase])
	case tfdeploy.EventObjectStart, tfdeploy.EventObjectDone:
		return s + 1
	}
	return s
}

// A moment lies some way into a step, which means the same on a slow machine as on a fast one.
type moment struct {
	step     step
	fraction float64
}

// A pace is how long each step took when it was last seen undisturbed.
type pace [ended]atomic.Int64

func (p *pace) into(m moment) time.Duration {
	return time.Duration(m.fraction * float64(p[m.step].Load()))
}

// engineTime is the timeout that runs out at about that moment.
func (p *pace) engineTime(m moment) time.Duration {
	total := time.Millisecond + p.into(m)
	for s := initializing; s < m.step; s++ {
		total += time.Duration(p[s].Load())
	}
	return total
}

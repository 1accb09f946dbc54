package capacity

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Engines bounds the engine processes that work at once, over all calls.
type Engines struct {
	bounds func() bounds
	look   func(pids []int) (idle map[int]bool)

	mu      sync.Mutex
	running map[*Place]struct{}
	// turns has the queues in which someone waits. The first is served next.
	turns    []*Queue
	sampling bool
	// lookTook is how long the last look at the processes took.
	lookTook time.Duration
}

// NewEngines lets so many engines work at once. With a limit of 0 the machine
// decides, by its memory and by how much of its processors the engines use.
func NewEngines(limit int) *Engines {
	if limit > 0 {
		return newEngines(func() bounds { return fixedBounds(limit) }, idleTrees)
	}
	return newEngines(machineBounds, idleTrees)
}

func newEngines(measure func() bounds, look func([]int) map[int]bool) *Engines {
	return &Engines{bounds: sync.OnceValue(measure), look: look, running: map[*Place]struct{}{}}
}

// Width returns the most engines of this size that could ever work at once.
func (e *Engines) Width(memory int64) int {
	b := e.bounds()
	return int(max(1, min(int64(b.engines), b.memory/max(1, memory))))
}

// A Queue is where one call waits. Queues take turns, and each keeps its own order.
type Queue struct {
	engines *Engines
	waiting []*Place
}

// Queue returns a queue for one call. It needs no closing.
func (e *Engines) Queue() *Queue { return &Queue{engines: e} }

// A Place is the right to run one engine command.
type Place struct {
	queue   *Queue
	memory  int64
	granted chan struct{}
	began   time.Time
	pids    []int
	// load is the share of the recent past in which the engine wanted a core.
	load float64
}

// Acquire waits for a place for an engine that needs so many bytes.
func (q *Queue) Acquire(ctx context.Context, memory int64) (*Place, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := &Place{queue: q, memory: memory, granted: make(chan struct{}), load: 1}
	q.engines.update(func() {
		if q.waiting = append(q.waiting, p); len(q.waiting) == 1 {
			q.engines.turns = append(q.engines.turns, q)
		}
	})
	select {
	case <-p.granted:
		return p, nil
	case <-ctx.Done():
		p.Release()
		return nil, ctx.Err()
	}
}

// Watch names a process that does the place's work, with its descendants. While
// all that are named sleep, the place takes no core. Until one is, it takes a whole core.
func (p *Place) Watch(pid int) {
	p.queue.engines.update(func() { p.pids = append(p.pids, pid) })
}

// Release gives the place up. A second call does nothing.
func (p *Place) Release() {
	q, e := p.queue, p.queue.engines
	e.update(func() {
		delete(e.running, p)
		if q.waiting = without(q.waiting, p); len(q.waiting) == 0 {
			e.turns = without(e.turns, q)
		}
	})
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

// update makes a change, and then admits all who fit. Nobody passes the one
// whose turn it is, or small engines could starve a large one.
func (e *Engines) update(change func()) {
	b := e.bounds()
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	for len(e.turns) > 0 {
		q := e.turns[0]
		next, used := q.waiting[0], e.usage()
		if !b.hasRoom(used, next.memory) {
			return
		} else if !b.hasCore(used) {
			e.sampleSoon()
			return
		}
		e.running[next], next.began = struct{}{}, time.Now()
		close(next.granted)
		if q.waiting, e.turns = q.waiting[1:], e.turns[1:]; len(q.waiting) > 0 {
			e.turns = append(e.turns, q)
		}
	}
}

func (e *Engines) usage() usage {
	used := usage{engines: len(e.running)}
	for p := range e.running {
		used.memory, used.cores = used.memory+p.memory, used.cores+p.load
	}
	return used
}

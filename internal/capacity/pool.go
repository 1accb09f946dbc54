package capacity

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Pool shares the machine out among jobs that each need a core and some memory.
type Pool struct {
	size func() (memory int64, free *semaphore.Weighted)
}

// NewPool returns a pool of this machine's size, which it measures on first use.
func NewPool() *Pool { return newPool(Memory) }

func newPool(memory func() int64) *Pool {
	return &Pool{size: sync.OnceValues(func() (int64, *semaphore.Weighted) {
		usable := memory() / 4 * 3 // The host and the system need the rest.
		return usable, semaphore.NewWeighted(usable)
	})}
}

// Acquire waits for a core and so many bytes. A job that is larger than the
// machine runs alone. Even one core runs two jobs, since they often wait.
func (p *Pool) Acquire(ctx context.Context, bytes int64) (release func(), err error) {
	memory, free := p.size()
	share := min(memory, max(bytes, memory/int64(max(2, runtime.GOMAXPROCS(0)))))
	if err := free.Acquire(ctx, share); err != nil {
		return nil, err
	}
	return func() { free.Release(share) }, nil
}

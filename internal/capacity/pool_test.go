package capacity

import (
	"context"
	"errors"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
)

const gib = 1 << 30

// poolOf returns a pool for a machine of this size.
func poolOf(t *testing.T, cores int, memory int64) *Pool {
	t.Helper()
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return newPool(func() int64 { return memory })
}

// A job asks the pool for room, and holds it until it is released or its test ends.
type job struct {
	release func()
	err     error
}

// ask returns once the job has its answer, or waits for one.
func ask(ctx context.Context, pool *Pool, bytes int64) *job {
	j := new(job)
	go func() { j.release, j.err = pool.Acquire(ctx, bytes) }()
	synctest.Wait()
	return j
}

func (j *job) running() bool {
	synctest.Wait()
	return j.release != nil
}

func TestCoresAndMemoryBoundTheJobs(t *testing.T) {
	for name, c := range map[string]struct {
		cores       int
		memory, job int64
		want        int
	}{
		"cores":                       {cores: 4, memory: 64 * gib, job: gib, want: 4},
		"cores that split unevenly":   {cores: 7, memory: 64 * gib, job: 1, want: 7},
		"three quarters of memory":    {cores: 16, memory: 8 * gib, job: gib, want: 6},
		"one core runs two":           {cores: 1, memory: 8 * gib, job: gib, want: 2},
		"one core with little memory": {cores: 1, memory: 2 * gib, job: gib, want: 1},
		"larger than the machine":     {cores: 4, memory: gib, job: 8 * gib, want: 1},
		"unknown memory":              {cores: 3, memory: math.MaxInt64, job: 8 * gib, want: 3},
	} {
		t.Run(name, func(t *testing.T) {
			pool := poolOf(t, c.cores, c.memory)
			synctest.Test(t, func(t *testing.T) {
				got := 0
				for got <= c.want && ask(t.Context(), pool, c.job).running() {
					got++
				}
				if got != c.want {
					t.Errorf("%d jobs run at once, want %d", got, c.want)
				}
			})
		})
	}
}

func TestSmallJobsDoNotStarveALargeOne(t *testing.T) {
	pool := poolOf(t, 4, 8*gib)
	synctest.Test(t, func(t *testing.T) {
		first, large, later := ask(t.Context(), pool, gib), ask(t.Context(), pool, 6*gib), ask(t.Context(), pool, gib)
		if !first.running() || large.running() || later.running() {
			t.Fatal("only the first job should run")
		}
		if first.release(); !large.running() || later.running() {
			t.Fatal("the large job should run next, and alone")
		}
		if large.release(); !later.running() {
			t.Fatal("the last job should run")
		}
	})
}

func TestACanceledJobLeavesTheQueue(t *testing.T) {
	pool := poolOf(t, 4, 8*gib)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		ask(t.Context(), pool, gib)
		large, later := ask(ctx, pool, 6*gib), ask(t.Context(), pool, gib)
		if cancel(); large.running() || !errors.Is(large.err, context.Canceled) {
			t.Errorf("the canceled job got %v", large.err)
		}
		if !later.running() {
			t.Error("the job behind it still waits")
		}
	})
}

func TestTheMachineIsMeasuredOnceAndOnlyWhenNeeded(t *testing.T) {
	looks := 0
	pool := newPool(func() int64 { looks++; return gib })
	for _, want := range []int{0, 1, 1} {
		if looks != want {
			t.Fatalf("measured %d times, want %d", looks, want)
		}
		release, err := pool.Acquire(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		release()
	}
}

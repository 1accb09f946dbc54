package capacity

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A simulation runs engines that only pretend to work, on the clock of a synctest bubble.
type simulation struct {
	*Engines
	guard                sync.Mutex
	asleep               map[int]bool
	started, looks       int
	atOnce, mostAtOnce   int
	working, mostWorking int
}

func simulate(t *testing.T, b bounds, test func(*testing.T, *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{asleep: map[int]bool{}}
		s.Engines = newEngines(func() bounds { return b }, func(pids []int) map[int]bool {
			idle := map[int]bool{}
			s.note(func() {
				s.looks++
				for _, pid := range pids {
					idle[pid] = s.asleep[pid]
				}
			})
			return idle
		})
		test(t, s)
	})
}

func (s *simulation) note(change func()) {
	s.guard.Lock()
	defer s.guard.Unlock()
	change()
	s.mostAtOnce, s.mostWorking = max(s.mostAtOnce, s.atOnce), max(s.mostWorking, s.working)
}

// A command keeps a core busy, and then waits for a cloud.
type command struct {
	memory     int64
	work, wait time.Duration
}

func (s *simulation) run(t *testing.T, q *Queue, c command) {
	place, err := q.Acquire(t.Context(), c.memory)
	if err != nil {
		t.Error(err)
		return
	}
	defer place.Release()
	var pid int
	s.note(func() { s.started++; s.atOnce++; s.working++; pid = s.started })
	place.Watch(pid)
	time.Sleep(c.work)
	s.note(func() { s.working--; s.asleep[pid] = c.wait > 0 })
	time.Sleep(c.wait)
	s.note(func() { s.atOnce-- })
}

// call runs so many commands in one queue, and returns how long they took.
func (s *simulation) call(t *testing.T, commands int, c command) time.Duration {
	began, q := time.Now(), s.Queue()
	var all sync.WaitGroup
	for range commands {
		all.Go(func() { s.run(t, q, c) })
	}
	all.Wait()
	return time.Since(began)
}

// ask returns once the queue has given a place, or has been joined.
func ask(ctx context.Context, q *Queue, memory int64) <-chan *Place {
	answer := make(chan *Place, 1)
	go func() {
		if place, err := q.Acquire(ctx, memory); err == nil {
			answer <- place
		}
	}()
	synctest.Wait()
	return answer
}

func granted(answer <-chan *Place) bool {
	synctest.Wait()
	return len(answer) > 0
}

const gib = 1 << 30

func TestHowManyEnginesWorkAtOnce(t *testing.T) {
	busy, sleepy := command{memory: gib, work: time.Minute}, command{memory: gib, wait: time.Minute}
	for name, c := range map[string]struct {
		bounds      bounds
		command     command
		want, width int
	}{
		"one a core":               {boundsOf(4, 16*gib), busy, 4, 12},
		"two on one core":          {boundsOf(1, 16*gib), busy, 2, 12},
		"three quarters of memory": {boundsOf(16, 8*gib), busy, 6, 6},
		"larger than the machine":  {boundsOf(4, gib), busy, 1, 1},
		"sleepers by memory":       {boundsOf(2, 16*gib), sleepy, 12, 12},
		"sleepers, unknown memory": {boundsOf(2, math.MaxInt64), sleepy, 32, 32},
		"a limit, for busy ones":   {fixedBounds(37), command{memory: 64 * gib, work: time.Minute}, 37, 37},
		"a limit, for sleepers":    {fixedBounds(1), sleepy, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.bounds, func(t *testing.T, s *simulation) {
				s.call(t, 40, c.command)
				if width := s.Width(c.command.memory); s.mostAtOnce != c.want || width != c.width {
					t.Errorf("%d at once and a width of %d, want %d and %d", s.mostAtOnce, width, c.want, c.width)
				}
			})
		})
	}
}

func TestEnginesThatWaitLeaveTheirCoresToOthers(t *testing.T) {
	simulate(t, boundsOf(2, 16*gib), func(t *testing.T, s *simulation) {
		took := s.call(t, 32, command{memory: gib / 4, work: 750 * time.Millisecond, wait: 5 * time.Second})
		if took > 20*time.Second || s.mostWorking > 3 {
			t.Errorf("took %v, with up to %d on the cores", took, s.mostWorking)
		}
	})
}

func TestShortCommandsDoNotWaitForASample(t *testing.T) {
	simulate(t, boundsOf(2, 16*gib), func(t *testing.T, s *simulation) {
		if took := s.call(t, 100, command{work: 7 * time.Millisecond}); took != 350*time.Millisecond {
			t.Errorf("took %v", took)
		}
	})
}

func TestNothingIsSampledUnlessSomeoneWaitsForACore(t *testing.T) {
	simulate(t, boundsOf(2, 16*gib), func(t *testing.T, s *simulation) {
		s.call(t, 3, command{work: time.Second})
		var before int
		s.note(func() { before = s.looks })
		s.call(t, 2, command{work: time.Hour})
		if s.note(func() {}); before == 0 || s.looks != before {
			t.Errorf("%d looks while one waited, and %d after", before, s.looks-before)
		}
	})
}

func TestCallsTakeTurns(t *testing.T) {
	simulate(t, fixedBounds(1), func(t *testing.T, s *simulation) {
		place := <-ask(t.Context(), s.Queue(), 1)
		queues := map[rune]*Queue{'a': s.Queue(), 'b': s.Queue(), 'c': s.Queue()}
		const arrivals = "aaaabbc"
		var answers []<-chan *Place
		for _, name := range arrivals {
			answers = append(answers, ask(t.Context(), queues[name], 1))
		}
		var order []int
		for range arrivals {
			place.Release()
			place.Release() // frees no second place
			next := slices.IndexFunc(answers, granted)
			place, order = <-answers[next], append(order, next)
		}
		if !slices.Equal(order, []int{0, 4, 6, 1, 5, 2, 3}) {
			t.Errorf("%s were served in the order %v", arrivals, order)
		}
	})
}

func TestSmallEnginesDoNotStarveALargeOne(t *testing.T) {
	simulate(t, boundsOf(4, 8*gib), func(t *testing.T, s *simulation) {
		small := s.Queue()
		first, large, later := ask(t.Context(), small, gib), ask(t.Context(), s.Queue(), 6*gib), ask(t.Context(), small, gib)
		if !granted(first) || granted(large) || granted(later) {
			t.Fatal("only the first should run")
		}
		if (<-first).Release(); !granted(large) || granted(later) {
			t.Fatal("the large one should run next, and alone")
		}
		if (<-large).Release(); !granted(later) {
			t.Fatal("the last one should run")
		}
	})
}

func TestACanceledWaiterLeavesTheQueue(t *testing.T) {
	simulate(t, boundsOf(4, 8*gib), func(t *testing.T, s *simulation) {
		ctx, cancel := context.WithCancel(t.Context())
		ask(t.Context(), s.Queue(), gib)
		large, later := ask(ctx, s.Queue(), 6*gib), ask(t.Context(), s.Queue(), gib)
		if cancel(); granted(large) || !granted(later) {
			t.Error("the one behind the canceled waiter should run in its place")
		}
		if _, err := s.Queue().Acquire(ctx, 1); !errors.Is(err, context.Canceled) {
			t.Errorf("a canceled call got %v, since there was room", err)
		}
	})
}

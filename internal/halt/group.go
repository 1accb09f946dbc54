package halt

import (
	"context"
	"sync"
)

// A Group halts many calls at once. The zero value is ready.
type Group struct {
	mu      sync.Mutex
	reason  error
	members map[*member]bool
}

type member struct {
	halt func(error)
	left chan struct{}
}

// Join adds a call until it leaves. One that joins a halted group is halted at once.
func (g *Group) Join(halt func(reason error)) (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reason != nil {
		halt(g.reason)
		return func() {}
	}
	if g.members == nil {
		g.members = map[*member]bool{}
	}
	m := &member{halt, make(chan struct{})}
	g.members[m] = true
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.members, m)
		close(m.left)
	}
}

// Halt halts every call, for good, and waits until all have left or ctx is done.
func (g *Group) Halt(ctx context.Context, reason error) error {
	g.mu.Lock()
	g.reason = reason
	var running []*member
	for m := range g.members {
		m.halt(reason)
		running = append(running, m)
	}
	g.mu.Unlock()
	for _, m := range running {
		select {
		case <-m.left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

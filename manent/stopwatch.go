package manent

import (
	"sync"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

// A stopwatch adds up the time that is spent on each target, and not that between its plan and its apply.
type stopwatch struct {
	mu      sync.Mutex
	started map[string]time.Time
	spent   map[string]time.Duration
}

func newStopwatch() *stopwatch {
	return &stopwatch{started: map[string]time.Time{}, spent: map[string]time.Duration{}}
}

func (s *stopwatch) hear(e tfdeploy.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch since, running := s.started[e.Target]; {
	case e.Call == "states": // It tells of no target's end.
	case e.Kind == tfdeploy.EventPhase && !running:
		s.started[e.Target] = e.Time
	case e.Kind == tfdeploy.EventTarget && running:
		s.spent[e.Target] += e.Time.Sub(since)
		delete(s.started, e.Target)
	}
}

func (s *stopwatch) spentOn(host string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spent[host]
}

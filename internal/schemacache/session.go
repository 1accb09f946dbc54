package schemacache

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// session is one connection from the engine, with a real provider of its own. That
// starts with the first call that needs it: some connections only want the schema.
type session struct {
	server     *server
	validated  atomic.Bool // it has validated a resource
	configured atomic.Bool

	mu      sync.Mutex
	process *process
	calls   int // in flight
	closed  bool
}

func (s *session) call(ctx context.Context, method string, request []byte) ([]byte, error) {
	provider, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer s.leave()
	return provider.call(ctx, method, request)
}

func (s *session) enter(ctx context.Context) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, net.ErrClosed
	}
	if s.process == nil {
		started, err := s.server.relay.launcher.start(ctx, s.server.provider)
		if err != nil {
			s.distrust(err)
			return nil, err
		}
		s.process = started
		if want := s.server.schema.Protocol; started.protocol != want {
			s.distrust(fmt.Errorf("the provider speaks protocol %d, and its cached schema %d", started.protocol, want))
		}
	}
	s.calls++
	return s.process, nil
}

func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls--
}

// retireIfValidator is safe even if the engine calls again: a provider that was
// never configured has nothing to remember, and a new one takes its place.
func (s *session) retireIfValidator() {
	isValidator := func() bool { return s.validated.Load() && !s.configured.Load() }
	if !isValidator() {
		return // without waiting for a provider that is starting
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls == 0 && isValidator() {
		s.stopProcess()
	}
}

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.stopProcess()
}

func (s *session) stopProcess() {
	if s.process == nil {
		return
	}
	if err := s.process.stop(); err != nil {
		s.distrust(err)
	}
	s.process = nil
}

func (s *session) distrust(reason error) {
	s.server.relay.distrust(s.server.provider, reason)
}

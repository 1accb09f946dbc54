package callback

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/halt"
)

// A Watch runs the callbacks that only observe a call, and so have no error to
// return. If one panics or never returns, the call is halted and fails.
type Watch struct {
	// Limit is how long one may take.
	Limit time.Duration
	Halt  func(reason error)

	failure      atomic.Pointer[fault.Error]
	loggerBroken atomic.Bool
}

// Failure is why an observer has failed the call, or nil.
func (w *Watch) Failure() *fault.Error { return w.failure.Load() }

// Survives reports whether an observer has returned.
func (w *Watch) Survives(ctx context.Context, what string, observe func()) bool {
	ctx, release := halt.Outlast(ctx) // An apply that outlasts a drain is still reported.
	defer release()
	_, err := Within(ctx, w.Limit, func(context.Context) (struct{}, error) { observe(); return struct{}{}, nil })
	if err != nil {
		w.fail(what, err)
	}
	return err == nil
}

// recover is deferred around what is too frequent or too brief for Survives.
func (w *Watch) recover(what string) {
	if panicked := recover(); panicked != nil {
		w.fail(what, fmt.Errorf("%w, but panicked: %v", ErrBroken, panicked))
	}
}

func (w *Watch) fail(what string, err error) {
	e := &fault.Error{Code: fault.Canceled, Message: "the call was stopped by the host's " + what + ": " + err.Error(), Cause: err}
	if w.failure.CompareAndSwap(nil, e) {
		w.Halt(e)
	}
}

// Logger returns the host's logger under this watch.
func (w *Watch) Logger(hosts *slog.Logger) *slog.Logger {
	return slog.New(watchedHandler{hosts.Handler(), w})
}

// Tracer returns the host's tracer under this watch.
func (w *Watch) Tracer(hosts trace.Tracer) trace.Tracer { return watchedTracer{hosts, w} }

type watchedHandler struct {
	slog.Handler
	watch *Watch
}

func (h watchedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	defer h.watch.recover("logger")
	return !h.watch.loggerBroken.Load() && h.Handler.Enabled(ctx, level)
}

func (h watchedHandler) Handle(ctx context.Context, record slog.Record) error {
	if !h.watch.Survives(ctx, "logger", func() { _ = h.Handler.Handle(ctx, record) }) {
		h.watch.loggerBroken.Store(true)
	}
	return nil
}

func (h watchedHandler) WithAttrs(attrs []slog.Attr) (derived slog.Handler) {
	derived = slog.DiscardHandler
	defer h.watch.recover("logger")
	return watchedHandler{h.Handler.WithAttrs(attrs), h.watch}
}

type watchedTracer struct {
	trace.Tracer
	watch *Watch
}

func (t watchedTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (inner context.Context, span trace.Span) {
	inner, span = ctx, noop.Span{}
	defer t.watch.recover("tracer")
	started, own := t.Tracer.Start(ctx, name, options...)
	return started, watchedSpan{own, t.watch}
}

type watchedSpan struct {
	trace.Span
	watch *Watch
}

func (s watchedSpan) SetStatus(code codes.Code, description string) {
	defer s.watch.recover("tracer")
	s.Span.SetStatus(code, description)
}

func (s watchedSpan) End(options ...trace.SpanEndOption) {
	defer s.watch.recover("tracer")
	s.Span.End(options...)
}

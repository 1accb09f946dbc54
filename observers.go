package tfdeploy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/halt"
	"github.com/manent-deployer/tfdeploy/internal/progress"
)

// observers are the host's handlers, logger and tracer, for one call. If one
// panics or never returns, the call is halted and fails.
type observers struct {
	logger *slog.Logger
	tracer trace.Tracer

	handler   func(Event)
	onLogLine func(LogLine)
	call      string
	release   ReleaseName
	limit     time.Duration
	stop      func(error)

	mu       sync.Mutex // lets one event through at a time
	sequence int
	ended    bool

	loggerBroken atomic.Bool

	brokenMu sync.Mutex
	broken   *fault.Error
}

func newObservers(s observing, call string, req Request, stop func(error)) *observers {
	o := &observers{handler: s.onEvent, onLogLine: s.onLogLine, call: call, release: req.name(), limit: cmp.Or(max(req.Params.Timeout, 0), defaultTimeout), stop: stop}
	o.logger = slog.New(containedHandler{s.logger.Handler(), o}).With("call", call, "tenant", req.Tenant,
		"application", req.Application, "environment", req.Environment, "artifact", req.Artifact.Name, "version", req.Artifact.Version)
	o.tracer = containedTracer{s.tracer, o}
	return o
}

func (o *observers) emit(ctx context.Context, event Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.handler == nil || o.ended {
		return
	}
	o.sequence++
	event.Time, event.Sequence, event.Call, event.Release = time.Now().UTC(), o.sequence, o.call, o.release
	o.ended = !o.survives(ctx, "event handler", func() { o.handler(event) }) || event.Kind == EventEnd
}

func (o *observers) log(ctx context.Context, level, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if host, _ := progress.Where(ctx); !o.ended {
		o.ended = !o.survives(ctx, "log handler", func() { o.onLogLine(LogLine{Time: time.Now().UTC(), Target: host, Level: level, Text: text}) })
	}
}

// end tells of the call's end, and returns why an observer has failed it, if one has.
func (o *observers) end(ctx context.Context) *fault.Error {
	o.emit(ctx, Event{Kind: EventEnd})
	o.brokenMu.Lock()
	defer o.brokenMu.Unlock()
	return o.broken
}

func (o *observers) survives(ctx context.Context, what string, observe func()) bool {
	ctx, release := halt.Outlast(ctx) // An apply that outlasts a drain is still reported.
	defer release()
	_, err := callback.Within(ctx, o.limit, func(context.Context) (struct{}, error) { observe(); return struct{}{}, nil })
	if err != nil {
		o.fail(what, err)
	}
	return err == nil
}

// recover is deferred around what is too frequent or too brief for survives.
func (o *observers) recover(what string) {
	if panicked := recover(); panicked != nil {
		o.fail(what, fmt.Errorf("%w, but panicked: %v", callback.ErrBroken, panicked))
	}
}

func (o *observers) fail(what string, err error) {
	o.brokenMu.Lock()
	defer o.brokenMu.Unlock()
	if o.broken == nil {
		o.broken = &fault.Error{Code: fault.Canceled, Message: "the call was stopped by the host's " + what + ": " + err.Error(), Cause: err}
		o.stop(o.broken)
	}
}

type containedHandler struct {
	slog.Handler
	observers *observers
}

func (h containedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	defer h.observers.recover("logger")
	return !h.observers.loggerBroken.Load() && h.Handler.Enabled(ctx, level)
}

func (h containedHandler) Handle(ctx context.Context, record slog.Record) error {
	if !h.observers.survives(ctx, "logger", func() { _ = h.Handler.Handle(ctx, record) }) {
		h.observers.loggerBroken.Store(true)
	}
	return nil
}

func (h containedHandler) WithAttrs(attrs []slog.Attr) (derived slog.Handler) {
	derived = slog.DiscardHandler
	defer h.observers.recover("logger")
	return containedHandler{h.Handler.WithAttrs(attrs), h.observers}
}

type containedTracer struct {
	trace.Tracer
	observers *observers
}

func (t containedTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (inner context.Context, span trace.Span) {
	inner, span = ctx, noop.Span{}
	defer t.observers.recover("tracer")
	started, own := t.Tracer.Start(ctx, name, options...)
	return started, containedSpan{own, t.observers}
}

type containedSpan struct {
	trace.Span
	observers *observers
}

func (s containedSpan) SetStatus(code codes.Code, description string) {
	defer s.observers.recover("tracer")
	s.Span.SetStatus(code, description)
}

func (s containedSpan) End(options ...trace.SpanEndOption) {
	defer s.observers.recover("tracer")
	s.Span.End(options...)
}

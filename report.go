package tfdeploy

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// A report is the one way out of a call for text: errors, warnings, events,
// logs, spans and addresses all pass through clean on their way.
type report struct {
	redactor redact.Redactor

	mu       sync.Mutex
	warnings []Warning
	errors   []*Error
	emitting sync.Mutex
}

// clean hides secrets, and defuses what a terminal would obey.
func (r *report) clean(text string) string { return redact.Printable(r.redactor.Text(text)) }

// failureOr returns the failures so far, or else err.
func (r *report) failureOr(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.errors) == 0 {
		return err
	}
	return join(r.errors)
}

// progress says where a call, or one of its targets, has got to.
type progress struct {
	call  *call
	host  string // empty for the call itself
	phase Phase
	span  trace.Span // the phase's
}

// begin starts the span of a call, or of the work on a target.
func (p *progress) begin(ctx context.Context, name string) (_ context.Context, end func(error)) {
	c := p.call
	attributes := []attribute.KeyValue{attribute.String("tfdeploy.target", p.host)}
	if p.host == "" {
		attributes = []attribute.KeyValue{
			attribute.String("tfdeploy.application", c.req.Application),
			attribute.String("tfdeploy.environment", c.req.Environment),
			attribute.String("tfdeploy.artifact.name", c.req.Artifact.Name),
			attribute.String("tfdeploy.artifact.version", c.req.Artifact.Version),
		}
		c.logger.InfoContext(ctx, "tfdeploy: call", "call", name, "application", c.req.Application,
			"environment", c.req.Environment, "artifact", c.req.Artifact.Name, "version", c.req.Artifact.Version)
	}
	ctx, span := c.tracer.Start(ctx, "tfdeploy."+name, trace.WithAttributes(attributes...))
	return ctx, func(err error) {
		p.leave(err)
		endSpan(span, err)
	}
}

// enter ends the current phase, and starts the next.
func (p *progress) enter(ctx context.Context, phase Phase) {
	if p.phase == phase && p.span != nil {
		return
	}
	p.leave(nil)
	p.phase = phase
	_, p.span = p.call.tracer.Start(ctx, "tfdeploy.phase."+string(phase))
	p.call.logger.DebugContext(ctx, "tfdeploy: phase", "target", p.host, "phase", phase)
	p.emit(Event{Kind: EventPhase})
}

func (p *progress) leave(err error) {
	if p.span != nil {
		endSpan(p.span, err)
		p.span = nil
	}
}

// endSpan gives only an error's code: traces travel further than results do.
func endSpan(span trace.Span, err error) {
	if errs := Errors(err); len(errs) > 0 {
		span.SetStatus(codes.Error, string(errs[0].Code))
	}
	span.End()
}

// traceEnv lets the engine's own spans join the phase's.
func (p *progress) traceEnv() []string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpan(context.Background(), p.span), carrier)
	if carrier["traceparent"] == "" {
		return nil
	}
	return []string{"TRACEPARENT=" + carrier["traceparent"], "TRACESTATE=" + carrier["tracestate"]}
}

func (p *progress) emit(event Event) {
	c := p.call
	if c.onEvent == nil {
		return
	}
	event.Target, event.Phase, event.Address = p.host, p.phase, c.clean(event.Address)
	c.emitting.Lock()
	defer c.emitting.Unlock()
	c.onEvent(event)
}

func (p *progress) warn(code WarningCode, message string) {
	c := p.call
	warning := Warning{Code: code, Target: p.host, Message: c.clean(message)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
		c.logger.Warn("tfdeploy: warning", "target", p.host, "code", code, "message", warning.Message)
	}
}

// fail records the parts of err that are news, and returns them as they were recorded.
func (p *progress) fail(ctx context.Context, err error) []*Error {
	c := p.call
	c.mu.Lock()
	defer c.mu.Unlock()
	var news []*Error
	for _, leaf := range leaves(err) {
		e, ok := errors.AsType[*Error](leaf)
		if !ok {
			e = p.classify(ctx, leaf)
		} else if slices.Contains(c.errors, e) {
			continue
		}
		recorded := *e // Targets that share a backend share its error.
		recorded.Message = c.clean(e.Message)
		if recorded.Target == "" {
			recorded.Target = p.host
		}
		if recorded.Phase == "" && e.Code != CodeGateFailed && e.Code != CodeRejected {
			recorded.Phase = p.phase
		}
		if slices.ContainsFunc(news, func(n *Error) bool { return n.Error() == recorded.Error() }) {
			continue // Targets that share a secret report it alike.
		}
		c.logger.ErrorContext(ctx, "tfdeploy: failure", "target", recorded.Target, "code", recorded.Code, "message", recorded.Message)
		news = append(news, &recorded)
	}
	c.errors = append(c.errors, news...)
	return news
}

// classify gives a code to an error that has none, which is mostly one of the disk.
func (p *progress) classify(ctx context.Context, err error) *Error {
	if ctx.Err() != nil {
		return stopped(ctx, "")
	}
	return unavailable(p.phase.failure(), err, "%s failed", p.phase)
}

func (p Phase) failure() Code {
	switch p {
	case PhaseFetch:
		return CodeArtifactUnavailable
	case PhasePlan, PhaseGuard:
		return CodePlanFailed
	case PhaseApply, PhaseOutputs:
		return CodeApplyFailed
	case PhaseRecover:
		return CodeStateUnsaved
	case PhaseUnlock:
		return CodeStateLocked
	}
	return CodeInitFailed
}

// stopped is the error of a call whose context is done.
func stopped(ctx context.Context, consequence string) *Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return newError(CodeTimeout, "the call's deadline passed%s", consequence)
	}
	return newError(CodeCanceled, "the call was canceled%s", consequence)
}

// unavailable is an error whose cause decides whether a retry may help.
func unavailable(code Code, cause error, format string, args ...any) *Error {
	e := newError(code, format+": %v", append(args, cause)...)
	e.Retryable = e.Retryable || code != CodeStateUnsaved && isTransient(cause)
	return e
}

func isTransient(err error) bool {
	var said interface{ Transient() bool }
	if errors.As(err, &said) {
		return said.Transient()
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, syscall.ENOSPC) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EAGAIN)
}

// orStopped blames a done context for an extension's failure.
func orStopped(ctx context.Context, e *Error) error {
	if ctx.Err() != nil {
		return stopped(ctx, "")
	}
	return e
}

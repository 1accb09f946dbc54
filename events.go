package tfdeploy

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/callback"
	"github.com/manent-deployer/tfdeploy/internal/fault"
)

// A Phase is one step of a call.
type Phase string

// The phases. Fetch and prepare happen once a call, and the later ones for each target.
const (
	PhaseValidate Phase = "validate"
	PhaseFetch    Phase = "fetch"   // download and unpack the artifact
	PhasePrepare  Phase = "prepare" // find the engine, fetch modules, verify providers
	PhaseInit     Phase = "init"
	PhasePlan     Phase = "plan"
	PhaseGuard    Phase = "guard"
	PhaseApply    Phase = "apply"
	PhaseOutputs  Phase = "outputs"
	PhaseRecover  Phase = "recover"
	PhaseUnlock   Phase = "unlock"
)

// An EventKind says which fields of an [Event] are set. Later releases may add more.
type EventKind string

// The kinds of event.
const (
	EventPhase       EventKind = "phase"        // Phase starts
	EventDownload    EventKind = "download"     // Bytes of TotalBytes have arrived
	EventObjectStart EventKind = "object_start" // the engine starts Action on Address
	EventObjectDone  EventKind = "object_done"  // it has succeeded
	EventObjectError EventKind = "object_error" // it has failed
	EventTarget      EventKind = "target"       // the target has reached Result
	EventWait        EventKind = "wait"         // the target is WaitingFor something
	EventWarning     EventKind = "warning"      // the result will have Warning
	EventError       EventKind = "error"        // the result will have Error
	EventEnd         EventKind = "end"          // the call's last event
)

// A Wait is what holds a target up.
type Wait string

// The kinds of wait.
const (
	WaitLock Wait = "lock" // another run has the state
	WaitTurn Wait = "turn" // too many engines are at work
)

// An Event reports progress. It holds no secret.
type Event struct {
	Kind EventKind `json:"kind"`
	Time time.Time `json:"time"`
	// Sequence numbers a call's events from 1.
	Sequence int `json:"sequence"`
	// Call is the kind of call, such as "deploy" or "dry_run".
	Call    string      `json:"call"`
	Release ReleaseName `json:"release,omitzero"`
	// Target is empty for the phases that happen once a call.
	Target string `json:"target,omitempty"`
	Phase  Phase  `json:"phase,omitempty"`

	Address string `json:"address,omitempty"`
	Action  Action `json:"action,omitempty"`

	Bytes int64 `json:"bytes,omitempty"`
	// TotalBytes is not positive if the server does not say.
	TotalBytes int64 `json:"total_bytes,omitempty"`

	WaitingFor Wait          `json:"waiting_for,omitempty"`
	Result     *TargetResult `json:"result,omitempty"`
	Warning    *Warning      `json:"warning,omitempty"`
	Error      *Error        `json:"error,omitempty"`
}

// observers are the host's event handler and logger, for one call. If either
// panics or never returns, the call is halted and fails.
type observers struct {
	logger *slog.Logger

	handler func(Event)
	call    string
	release ReleaseName
	limit   time.Duration
	halt    func(error)

	mu       sync.Mutex // lets one event through at a time
	sequence int
	ended    bool

	brokenMu sync.Mutex
	broken   *fault.Error
}

func newObservers(s observing, call string, req Request, halt func(error)) *observers {
	o := &observers{handler: s.onEvent, call: call, release: req.name(), limit: cmp.Or(max(req.Params.Timeout, 0), defaultTimeout), halt: halt}
	o.logger = slog.New(containedHandler{s.logger.Handler(), o}).With("call", call, "tenant", req.Tenant,
		"application", req.Application, "environment", req.Environment, "artifact", req.Artifact.Name, "version", req.Artifact.Version)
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

// end tells of the call's end, and returns why an observer has failed it, if one has.
func (o *observers) end(ctx context.Context) *fault.Error {
	o.emit(ctx, Event{Kind: EventEnd})
	o.brokenMu.Lock()
	defer o.brokenMu.Unlock()
	return o.broken
}

func (o *observers) survives(ctx context.Context, what string, observe func()) bool {
	_, err := callback.Within(ctx, o.limit, func(context.Context) (struct{}, error) { observe(); return struct{}{}, nil })
	if err == nil {
		return true
	}
	o.brokenMu.Lock()
	defer o.brokenMu.Unlock()
	if o.broken == nil {
		o.broken = &fault.Error{Code: fault.Canceled, Message: "the call was stopped by the host's " + what + ": " + err.Error(), Cause: err}
		o.halt(o.broken)
	}
	return false
}

type containedHandler struct {
	slog.Handler
	observers *observers
}

func (h containedHandler) Handle(ctx context.Context, record slog.Record) error {
	h.observers.survives(ctx, "logger", func() { _ = h.Handler.Handle(ctx, record) })
	return nil
}

func (h containedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return containedHandler{h.Handler.WithAttrs(attrs), h.observers}
}

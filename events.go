package tfdeploy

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
)

// An Event reports progress. It holds no secret.
type Event struct {
	Kind EventKind `json:"kind"`
	// Target is empty for the phases that happen once a call.
	Target string `json:"target,omitempty"`
	Phase  Phase  `json:"phase,omitempty"`

	Address string `json:"address,omitempty"`
	Action  Action `json:"action,omitempty"`

	Bytes int64 `json:"bytes,omitempty"`
	// TotalBytes is not positive if the server does not say.
	TotalBytes int64 `json:"total_bytes,omitempty"`

	Result *TargetResult `json:"result,omitempty"`
}

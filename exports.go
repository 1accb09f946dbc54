package tfdeploy

// An Export picks an output for later deploys.
type Export struct {
	// From is "deploy." and a key of [Result.Outputs].
	From string `json:"from"`
	// Format defaults to [ExportString].
	Format ExportFormat `json:"format,omitempty"`
	// Pattern is a regular expression that the whole of a string must match.
	// By default any string does.
	Pattern string `json:"pattern,omitempty"`
}

// An ExportFormat says how an output is read.
type ExportFormat string

// The formats of an export.
const (
	ExportString ExportFormat = "string"
	// ExportTargets reads a list of hosts, or of {host, port, user, labels}
	// objects. The lists of several targets are joined.
	ExportTargets ExportFormat = "targets"
)

// Exported is the value of an [Export].
type Exported struct {
	Format  ExportFormat     `json:"format"`
	Value   string           `json:"value,omitempty"`
	Targets []ExportedTarget `json:"targets,omitempty"`
}

// An ExportedTarget is a target for a later deploy. Port and User are for hosts
// that deploy to it by other means.
type ExportedTarget struct {
	Host   string            `json:"host"`
	Port   int               `json:"port,omitempty"`
	User   string            `json:"user,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

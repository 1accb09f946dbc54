// Package rollout releases a fleet in stages: waves chosen by label and split by
// region or zone, with bakes, health gates and approvals between them.
//
// [Stages] checks a [Config] and shows its stages. [Schedule] runs them in this
// process, and package durable runs the same schedule across restarts.
package rollout

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	maxBake         = 24 * time.Hour
	defaultInterval = 10 * time.Second
)

// Config describes a rollout. It is plain data that survives JSON. The zero
// value applies all targets in one stage, one at a time.
type Config struct {
	// Waves run in order. Each target is in exactly one, and none is empty. The
	// default is one wave, "all".
	Waves []Wave `json:"waves,omitempty"`
	// Regions go first in every wave, in this order, after the wave's own.
	Regions []string `json:"regions,omitempty"`
	// MaxUnavailable is how many targets are applied at once within a region or
	// zone, or within a wave that is not split. The default is 1.
	MaxUnavailable Limit  `json:"maxUnavailable,omitempty"`
	Health         Health `json:"health,omitzero"`
	// ApprovalsBetween names the waves after which the rollout waits for a yes.
	ApprovalsBetween []string `json:"approvalsBetween,omitempty"`
	// ApprovalTimeout is how long it waits. The default is 72 hours.
	ApprovalTimeout Duration `json:"approvalTimeout,omitempty"`
	// OnFailure can only be "stop", which is the default.
	OnFailure string `json:"onFailure,omitempty"`
}

// A Wave is the targets whose labels meet some conditions.
type Wave struct {
	Name string `json:"name"`
	// Select has conditions, comma-separated and all required: k=v, k!=v,
	// k in (a, b) and k notin (a, b). The negative ones hold for a target without
	// the label. By default every target is selected.
	Select string `json:"select,omitempty"`
	// By is "region" or "az", and gives each value of that label its own stage.
	// By default the wave is one stage.
	By string `json:"by,omitempty"`
	// Regions go first, in this order. The rest follow alphabetically.
	Regions []string `json:"regions,omitempty"`
	// ParallelRegions is how many regions share a stage. The default is 1. By
	// zone, stage k holds the k-th zone of each of them.
	ParallelRegions int `json:"parallelRegions,omitempty"`
	// Bake is the wait after each stage, up to 24 hours. The default is none.
	Bake Duration `json:"bake,omitempty"`
	// MaxUnavailable replaces [Config.MaxUnavailable] for this wave.
	MaxUnavailable Limit `json:"maxUnavailable,omitempty"`
	// BatchBake applies each stage in batches of MaxUnavailable, and bakes each
	// but the last, without metrics or alerts. Zero is a single reading.
	BatchBake *Duration `json:"batchBake,omitempty"`
}

// Health says how a stage is watched. The gates are read after each interval of
// its bake and at the end, so once if it has none. The last reading must be green.
type Health struct {
	// Interval defaults to 10 seconds.
	Interval Duration `json:"interval,omitempty"`
	// FailuresToStop is how many red readings in a row stop the rollout. The default is 1.
	FailuresToStop int     `json:"failuresToStop,omitempty"`
	Probes         []Probe `json:"probes,omitempty"`
	// Metrics and Alerts need [Servers].
	Metrics []Metric `json:"metrics,omitempty"`
	Alerts  *Alerts  `json:"alerts,omitempty"`
}

// A Metric is a query for each region or zone of a stage. It is red if any
// series is outside the bounds or NaN, and if there is none.
type Metric struct {
	Name string `json:"name"`
	// Query is PromQL. It expands {application}, {environment}, {region} and {az}, whose values stay text.
	Query string `json:"query"`
	// Min and Max are themselves within the bounds. At least one is required.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Alerts is red while Alertmanager has an active alert whose labels application
// (or app), region and az match the stage. A missing label matches.
type Alerts struct {
	// BlockOn has conditions, k=v, all of which the alert must meet too.
	BlockOn []string `json:"blockOn,omitempty"`
}

// A Probe is a GET request for each target of a stage.
type Probe struct {
	// URL expands the placeholders of [tfdeploy.Params], and {outputs.NAME} for
	// the target's own outputs. Values are escaped, except that one at the very
	// start is taken as a URL.
	URL string `json:"url"`
	// ExpectStatus defaults to 200. A redirect is followed only if it keeps the
	// path, and not if one is expected.
	ExpectStatus int `json:"expectStatus,omitempty"`
}

// A Duration is written as text, such as "30m".
type Duration time.Duration

// String returns the duration as [time.Duration] writes it.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes what String returns.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what [time.ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration, such as 30s or 2h", text)
	}
	*d = Duration(parsed)
	return nil
}

// A Limit is a count, such as "3", or a percentage, such as "25%", which is
// rounded down but never below 1.
type Limit string

// UnmarshalJSON reads a string or a number.
func (l *Limit) UnmarshalJSON(data []byte) error {
	if number := new(json.Number); json.Unmarshal(data, number) == nil {
		*l = Limit(*number)
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}

// of returns the limit for a group of targets, and whether it is well formed.
func (l Limit) of(targets int) (int, bool) {
	if l == "" {
		return 1, true
	}
	digits, percentage := strings.CutSuffix(string(l), "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || percentage && n > 100 {
		return 1, false
	}
	if percentage {
		n = targets * n / 100
	}
	return max(1, min(n, targets)), true
}

package tfdeploy

import "context"

// A Schedule splits a deploy into stages, and does what it likes between them.
// It calls deploy for each stage, one after another, and stops at the first
// error, which it returns. Package rollout makes one of waves, bakes and approvals.
type Schedule func(ctx context.Context, deploy StageFunc) error

// A StageFunc plans and guards all targets of one stage, unless that is done
// already, and then applies them. It returns their results.
type StageFunc func(ctx context.Context, stage ...Batch) ([]TargetResult, error)

// A Batch is part of a stage. A stage's batches are applied side by side.
type Batch struct {
	// Hosts are applied in this order.
	Hosts []string `json:"hosts"`
	// AtOnce is how many of them are applied at a time. The default is 1.
	AtOnce int `json:"at_once,omitempty"`
}

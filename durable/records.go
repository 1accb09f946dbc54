package durable

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

// Releases that wait in a database are replayed by whatever binary comes next.
// Adding a field below is safe. Changing the meaning of one, or the order of a
// workflow's steps, needs dbos.Patch or a new version.
const (
	formatVersion      = 1
	applicationName    = "tfdeploy"
	applicationVersion = "tfdeploy-1"
)

const (
	releaseWorkflow = "tfdeploy.release"
	turnWorkflow    = "tfdeploy.turn"
	claimWorkflow   = "tfdeploy.claim"
	runWorkflow     = "tfdeploy.run"
	noteWorkflow    = "tfdeploy.note" // does nothing: its record is a decision, word of a failure, or proof of a live worker

	queuePrefix       = "tfdeploy."
	releaseQueue      = queuePrefix + "releases"
	turnQueue         = queuePrefix + "turns"
	claimQueue        = queuePrefix + "claims"
	workerQueuePrefix = queuePrefix + "worker."

	// A worker's queue has two partitions, so that a busy worker still answers.
	workPartition = "work"
	pingPartition = "ping"

	progressEvent = "progress"
)

// A record is one attempt at a release, and its workflow's input.
type record struct {
	Format int `json:"format"`
	// Release has its imports resolved and its artifact pinned.
	Release Release `json:"release"`
	// Fingerprint is of the release as it was handed in.
	Fingerprint string `json:"fingerprint"`
	Attempt     int    `json:"attempt"`
	RollbackOf  string `json:"rollback_of,omitempty"`
	// LostWorkers were given up by an operator, with whatever they knew.
	LostWorkers []string `json:"lost_workers,omitempty"`
}

func (r record) workflowID() string { return attemptID(r.Release.ID, r.Attempt) }

func attemptID(release string, attempt int) string {
	return fmt.Sprintf("tfdeploy/release/%s/%d", release, attempt)
}

// releaseOf is the inverse of attemptID.
func releaseOf(attempt string) string { return path.Base(path.Dir(attempt)) }

// failureID names the note which says that a target of the attempt has failed.
func failureID(attempt string) string { return attempt + "/failure" }

func decisionID(attempt string, wait int) string { return fmt.Sprintf("%s/decision/%d", attempt, wait) }

// statePrefix starts the ID of every run on a state, which makes them its history.
func statePrefix(state string) string { return "tfdeploy/state/" + hash(state)[:32] + "/" }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// progress is what a running release tells of itself.
type progress struct {
	Stage     string    `json:"stage,omitempty"`
	BakeUntil time.Time `json:"bake_until,omitzero"`
	Behind    string    `json:"behind,omitempty"`
	Wait      *Wait     `json:"wait,omitempty"`
	// Waits counts the approvals asked for so far, and so numbers Wait.
	Waits  int    `json:"waits,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// An operation is what a run does.
type operation string

const (
	opIdentify operation = "identify" // find the targets' states
	opInspect  operation = "inspect"  // ask whether this worker still blocks the state
	opCheck    operation = "check"    // plan and guard, or open a sealed plan; apply nothing
	opSeal     operation = "seal"
	opApply    operation = "apply"
)

// A job is the input of a turn, and of its claims and runs.
type job struct {
	Op operation `json:"op"`
	// Attempt is the ID of the release's workflow.
	Attempt string `json:"attempt"`
	// Request has one target, except for opIdentify.
	Request tfdeploy.Request  `json:"request"`
	Secrets map[string]string `json:"secrets,omitempty"`
	// State is the target's state identity. It is empty for opIdentify.
	State string `json:"state,omitempty"`
	// Plan is set if a sealed plan was approved.
	Plan *sealedPlan `json:"plan,omitempty"`
	// Block is a reason to inspect the state first.
	Block       *block   `json:"block,omitempty"`
	LostWorkers []string `json:"lost_workers,omitempty"`
}

// A claim is a job on its way to a worker.
type claim struct {
	RunID string `json:"run_id"`
	Job   job    `json:"job"`
	// Skippable marks an apply that no worker has had yet, and that a failure elsewhere calls off.
	Skippable bool `json:"skippable,omitempty"`
}

// A sealedPlan says where a target's plan is. Its bytes are stored once, in the last step of that run.
type sealedPlan struct {
	RunID  string `json:"run_id"`
	Digest string `json:"digest"`
}

// A block says that one worker may know more about a state than its backend does.
type block struct {
	Worker string          `json:"worker"`
	Cause  *tfdeploy.Error `json:"cause"`
}

// An outcome is the output of a run and of a turn. Failures are data in it,
// because DBOS replays an error without its type.
type outcome struct {
	Result tfdeploy.Result `json:"result"`
	States []state         `json:"states,omitempty"`
	Plan   *sealedPlan     `json:"plan,omitempty"`
	Block  *block          `json:"block,omitempty"`
	// Skipped says that a claim was called off, so there was no run.
	Skipped bool `json:"skipped,omitempty"`
}

type state struct {
	Host  string `json:"host"`
	ID    string `json:"id"`
	Block *block `json:"block,omitempty"`
}

func (o outcome) failed() bool { return len(o.Result.Errors) > 0 }

func (o outcome) deployed() bool {
	return slices.ContainsFunc(o.Result.Targets, func(t tfdeploy.TargetResult) bool {
		return t.Status == tfdeploy.StatusApplied || t.Status == tfdeploy.StatusUnchanged
	})
}

func (o outcome) has(code tfdeploy.Code) bool {
	return slices.ContainsFunc(o.Result.Errors, func(e *tfdeploy.Error) bool { return e.Code == code })
}

// failure is the outcome of a job that err stopped outside the pipeline.
func (j job) failure(err error, fallback tfdeploy.Code) outcome {
	o := outcome{Result: tfdeploy.Result{Errors: errorsOf(err, fallback)}}
	if j.Op != opIdentify {
		host := j.Request.Targets[0].Host
		o.Result.Targets = []tfdeploy.TargetResult{{Host: host, Status: tfdeploy.StatusFailed}}
		for i, e := range o.Result.Errors {
			named := *e
			named.Target = cmp.Or(e.Target, host)
			o.Result.Errors[i] = &named
		}
	}
	return o
}

package tfdeploy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/provider"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tree"
	"github.com/manent-deployer/tfdeploy/internal/workdir"
)

// backoff is the longest wait before each retry of a transient failure.
var backoff = []time.Duration{time.Second, 3 * time.Second}

// A run is one target within a call. It has a sandbox only while it is at work,
// so that disk use grows with the targets running at once, and not with the fleet.
type run struct {
	progress
	inputs
	name   string
	result TargetResult
	ended  bool
	// budget is what is left of the target's timeout.
	budget time.Duration

	env, secretVars map[string]string
	// backend is what to give init. Its Type is empty for the module's own block.
	backend backend.Config

	// What init found.
	connection *connection
	stateID    string
	selected   string // the workspace, once it is known to exist, unless it is the default
	providers  []*provider.Provider

	// unplanned is the sandbox as it was before planning.
	unplanned tree.Snapshot
	types     []string // what the schema cache is to keep, once known

	// What planning found.
	changes []changes.Change
	base    state.Mark
	outputs state.Outputs // if there is nothing to apply
	shown   bool          // the sandbox holds the plan as JSON
}

func (c *call) newRun(name string, in inputs) *run {
	return &run{
		progress: progress{call: c, host: in.target.Host},
		inputs:   in,
		name:     name,
		budget:   cmp.Or(in.params.Timeout, defaultTimeout),
		result:   TargetResult{Host: in.target.Host, Status: StatusSkipped, Workspace: in.params.Workspace},
	}
}

// helper returns a second run with this one's inputs, for a job on the side.
func (r *run) helper(name string) *run {
	h := r.call.newRun(name, r.inputs)
	h.phase, h.span, h.env, h.secretVars, h.backend = r.phase, r.span, r.env, r.secretVars, r.backend
	return h
}

// work does one piece of the target's work, records its failure, and cleans up.
func (r *run) work(ctx context.Context, do func(*run, context.Context) error) {
	ctx, end := r.begin(ctx, "target")
	var failures []*Error
	if err := do(r, ctx); err != nil {
		failures = r.fail(ctx, err)
		if slices.Contains([]Code{CodeDestroyLimit, CodeProtected, CodeGuardRefused}, failures[0].Code) {
			r.reach(StatusRefused)
		} else {
			r.reach(StatusFailed)
		}
	}
	r.cleanUp()
	end(join(failures))
}

// cleanUp removes the sandbox. What it fails to remove is reported when the call closes.
func (r *run) cleanUp() {
	r.unplanned, r.types = tree.Snapshot{}, nil
	_ = workdir.RemoveRun(string(r.box()))
}

func (r *run) reach(status Status) {
	r.result.Status, r.ended = status, status != StatusPlanned
	result := r.result
	r.call.logger.Info("tfdeploy: target", "target", r.host, "status", status, "add", result.Add, "change", result.Change, "destroy", result.Destroy)
	r.emit(Event{Kind: EventTarget, Result: &result})
}

// pending reports whether the target has yet to reach its last status.
func (r *run) pending() bool { return !r.ended }

func pending(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.ended })
}

// setAside fails only this target, if the call just watches and so can go on
// with the others. Otherwise it returns err, to stop the call.
func (r *run) setAside(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || r.call.purpose != toWatch {
		return err
	}
	r.fail(ctx, err)
	r.reach(StatusFailed)
	return nil
}

// execute runs a command that is safe to repeat, and repeats it after a transient failure.
func (r *run) execute(ctx context.Context, cmd engine.Command) (*engine.Outcome, error) {
	for attempt := 0; ; attempt++ {
		outcome, err := r.awaitLock(ctx, cmd)
		if err != nil {
			return nil, err
		}
		if succeeded(cmd, outcome) {
			return outcome, outcome.CheckRoom()
		}
		failure := r.failure(ctx, outcome)
		// A command that could not unlock would only run into its own lock.
		if failure.Code != r.phase.failure() || outcome.Interrupts > 0 || !outcome.Transient() || outcome.MayHoldLock() {
			return outcome, failure
		}
		if !backOff(ctx, attempt) {
			return outcome, orStopped(ctx, failure)
		}
	}
}

func succeeded(cmd engine.Command, outcome *engine.Outcome) bool {
	const planHasChanges = 2
	exitedWell := outcome.ExitCode == 0 || outcome.ExitCode == planHasChanges && cmd.Args[0] == "plan"
	// A crash exits with 2 as well, and a plan that cannot release its lock only says so.
	return exitedWell && outcome.Interrupts == 0 && (cmd.Args[0] != "plan" || outcome.Sound())
}

// backOff waits before a retry, and reports false if there is to be none.
func backOff(ctx context.Context, attempt int) bool {
	return attempt < len(backoff) && pause(ctx, backoff[attempt])
}

// pause waits at most so long, by chance so that rivals fall out of step. It reports false if ctx ends first.
func pause(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(longest/2 + rand.N(longest/2)):
		return true
	}
}

// awaitLock repeats a command that a lock has stopped before it did anything, until
// lock_timeout. The engines themselves wait neither to create a state nor, on
// Terraform, for a holder whose details they could not read.
func (r *run) awaitLock(ctx context.Context, cmd engine.Command) (*engine.Outcome, error) {
	for deadline := time.Now().Add(r.params.lockTimeout()); ; {
		outcome, err := r.attempt(ctx, cmd)
		if err != nil || outcome.Interrupts > 0 || outcome.HeldLock() == nil && !outcome.CreationCollided() || time.Now().After(deadline) {
			return outcome, err
		}
		pause(ctx, time.Second) // If ctx ends, the next attempt says so.
	}
}

// attempt runs a command once, in the sandbox, within the target's timeout. An
// error means that the engine never started.
func (r *run) attempt(ctx context.Context, cmd engine.Command) (*engine.Outcome, error) {
	for _, p := range r.providers {
		if !p.Intact() {
			return nil, r.tampered("provider "+p.Address, p.PackageDir())
		}
	}
	cmd.Program, cmd.Streams = r.call.program.Path, slices.Contains(cmd.Args, "-json") && cmd.Args[0] != "show"
	cmd.Dir, cmd.LogDir = cmp.Or(cmd.Dir, r.moduleDir()), cmp.Or(cmd.LogDir, r.box().log())
	cmd.Env, cmd.Mark = append(r.environ(), cmd.Env...), r.box().cliConfigEnv()

	limited, cancel := context.WithTimeout(ctx, r.budget)
	defer cancel()
	began := time.Now()
	outcome, err := engine.Run(limited, cmd)
	took := time.Since(began)
	r.budget -= took
	switch {
	case err == nil:
		r.call.logger.DebugContext(ctx, "tfdeploy: engine", "target", r.host, "command", cmd.Args[0], "exit", outcome.ExitCode, "took", took)
		return outcome, nil
	case limited.Err() != nil:
		return nil, r.interrupted(ctx, "")
	case errors.Is(err, os.ErrPermission) || errors.Is(err, os.ErrNotExist):
		return nil, unavailable(CodeEngineUnavailable, err, "the engine could not be started")
	}
	return nil, err
}

// lockArgs are the arguments of a command that takes the state's lock.
func (r *run) lockArgs() []string {
	if r.call.purpose == toWatch {
		return []string{"-lock=false"}
	}
	return []string{"-lock-timeout=" + r.params.lockTimeout().String()}
}

// pullState reads the backend's state, and also returns it as the engine printed it.
func (r *run) pullState(ctx context.Context) (*state.State, []byte, error) {
	text, err := r.ask(ctx, "state", "pull")
	if err != nil {
		return nil, nil, err
	}
	current, err := state.Read(bytes.NewReader(text))
	return current, text, err
}

// ask runs a command that only reads, and returns what it printed.
func (r *run) ask(ctx context.Context, args ...string) ([]byte, error) {
	outcome, err := r.execute(ctx, engine.Command{Args: args})
	if err != nil {
		return nil, err
	}
	return os.ReadFile(outcome.Stdout)
}

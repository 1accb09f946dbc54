package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/workdir"
)

// lastLook bounds the look at a backend that has just refused a state.
const lastLook = 20 * time.Second

var objectEvents = map[string]EventKind{
	engine.HookStart: EventObjectStart, engine.HookComplete: EventObjectDone, engine.HookErrored: EventObjectError,
}

// apply applies the target's plan, if it has changes, and reads the outputs.
func (r *run) apply(ctx context.Context) error {
	if !r.result.HasChanges {
		r.finish(ctx, StatusUnchanged, r.outputs)
		return nil
	}
	r.enter(ctx, PhaseApply)
	if err := r.reopen(ctx); err != nil {
		return err
	}
	outcome, err := r.applyWithJournal(ctx)
	switch {
	case err != nil:
		return err
	case outcome.Stale():
		if err := r.planAgain(ctx); err != nil {
			return err
		}
		r.finish(ctx, StatusUnchanged, r.outputs)
		return nil
	case outcome.ExitCode != 0 || !outcome.Sound() || outcome.Interrupts > 0 && !r.completedBy(outcome):
		return r.failure(ctx, outcome)
	case outcome.Summary == nil || outcome.Garbled:
		r.enter(ctx, PhaseOutputs)
		current, _, err := r.pullState(ctx)
		if err != nil {
			return err
		}
		outcome.Outputs = current.Outputs
	}
	r.finish(ctx, StatusApplied, outcome.Outputs)
	return nil
}

// reopen brings back the sandbox of a target that is planned.
func (r *run) reopen(ctx context.Context) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if r.params.Workspace != defaultWorkspace {
		r.selected = r.params.Workspace
	}
	return nil
}

// applyWithJournal runs the apply so that the state stays blocked unless the
// backend is known to have recorded it.
func (r *run) applyWithJournal(ctx context.Context) (*engine.Outcome, error) {
	entry, err := r.holdJournal(ctx)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	if entry.Record.Blocks() {
		return nil, r.blocked(entry.Record)
	}
	record, err := r.journalRecord(ctx)
	if err != nil {
		return nil, err
	}
	box := string(r.box())
	if err := workdir.MarkApplying(box, entry.Dir); err != nil {
		return nil, err
	}
	if err := entry.Begin(record); err != nil {
		return nil, fmt.Errorf("nothing was applied, because the recovery directory cannot be written: %w", err)
	}

	outcome, err := r.awaitLock(ctx, engine.Command{
		Args:   slices.Concat([]string{"apply", "-json", "-input=false"}, r.operationArgs(), []string{r.planFile()}),
		LogDir: entry.Dir, Grace: r.call.grace, OnHook: r.reportObject,
	})
	if err != nil {
		return nil, errors.Join(err, entry.Clear())
	}
	if err := entry.Settle(outcome); err != nil {
		return nil, r.quote(newError(CodeStateUnsaved, "the apply's outcome could not be recorded: %v", err), outcome,
			fmt.Sprintf("%s is kept, and may hold the only copy of the state; make room in %s, and run `recover`", box, r.call.recoveryDir))
	}
	workdir.MarkSettled(box)
	if !entry.Record.Blocks() {
		return outcome, nil
	}
	if entry.Record.Unsaved {
		r.noteBackend(ctx, entry)
	}
	outcome.DropPushAdvice()
	blocked := r.blocked(entry.Record)
	blocked.Message += "\nthe engine said:"
	if len(outcome.Errors) == 0 {
		blocked.Message += " nothing"
	}
	return nil, r.quote(blocked, outcome, r.lockAdvice(outcome))
}

func (r *run) journalRecord(ctx context.Context) (recovery.Record, error) {
	start, err := state.InPlan(r.planFile())
	if err != nil { // The plan is encrypted.
		if start, _, err = r.pullState(ctx); err != nil {
			return recovery.Record{}, err
		}
	}
	req := r.call.req
	record := recovery.Record{
		Subject: fmt.Sprintf("%s %s, application %s, environment %s, target %s, workspace %s",
			req.Artifact.Name, req.Artifact.Version, req.Application, req.Environment, r.host, r.params.Workspace),
		ModuleDir: r.moduleDir(), Base: r.base, BaseObjects: start.Objects, Planned: map[string]string{},
	}
	for i, change := range r.changes {
		record.Planned[recovery.Key(change.Address)] = r.result.Resources[i].Address
		if change.Action == changes.Replace {
			record.Replacements++
		}
	}
	return record, nil
}

// noteBackend records what the backend holds now, by which a recovery can tell that nobody has written since.
func (r *run) noteBackend(ctx context.Context, entry *recovery.Entry) {
	r.budget = lastLook
	outcome, err := r.attempt(context.WithoutCancel(ctx), engine.Command{Args: []string{"state", "pull"}})
	if err != nil || outcome.ExitCode != 0 {
		return
	}
	if current, err := state.ReadFile(outcome.Stdout); err == nil && current.Serial > 0 {
		entry.Record.After = &current.Mark
		_ = entry.Save() // Without it, a recovery compares the objects.
	}
}

func (r *run) reportObject(hook engine.Hook) {
	if change := (changes.Change{Action: hook.Action}); change.Known() {
		r.emit(Event{Kind: objectEvents[hook.Type], Address: hook.Resource.Address, Action: Action(hook.Action)})
	}
}

// completedBy reports whether an apply that was interrupted had finished all the same.
func (r *run) completedBy(outcome *engine.Outcome) bool {
	add, change, destroy := changes.Count(r.changes)
	done := outcome.Summary
	return done != nil && done.Add == add && done.Change == change && done.Remove == destroy
}

// recheckAll makes sure, before anything is applied, that every plan is still good.
func (c *call) recheckAll(guard bool) step {
	return func(ctx context.Context) error {
		return c.each(ctx, c.runs, func(r *run, ctx context.Context) error {
			r.enter(ctx, PhaseInit)
			if err := r.reopen(ctx); err != nil {
				return err
			}
			return r.recheck(ctx, guard)
		})
	}
}

func (r *run) recheck(ctx context.Context, guard bool) error {
	if err := r.checkJournal(ctx); err != nil {
		return err
	}
	current, _, err := r.pullState(ctx)
	switch {
	case err != nil:
		return err
	case !current.Equal(r.base):
		return r.planAgain(ctx)
	case !r.result.HasChanges:
		r.outputs = current.Outputs
	}
	if guard {
		return r.guard(ctx)
	}
	return nil
}

// planAgain handles a state that has moved on. That is harmless only if there is
// nothing left to do, as when the same plan was applied before a crash.
func (r *run) planAgain(ctx context.Context) error {
	r.enter(ctx, PhasePlan)
	outcome, err := r.execute(ctx, r.planCommand())
	if err != nil {
		return err
	} else if outcome.ExitCode != 0 {
		return newError(CodePlanStale, "the state has changed since the plan was made, and differs from what the plan would make of it; "+
			"the plan was not applied to it\nplan again")
	}
	r.result.HasChanges, r.shown = false, false
	r.setChanges(nil)
	r.base, r.outputs, err = r.startingPoint(ctx)
	return err
}

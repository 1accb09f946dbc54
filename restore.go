package tfdeploy

import (
	"context"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// restore makes a planned run of a sealed target, taking nothing on trust that the engine can confirm.
func (r *run) restore(ctx context.Context) error {
	c, target := r.call, r.call.sealed.target(r.host)
	r.enter(ctx, PhaseInit)
	r.result.Status, r.result.HasChanges, r.base = StatusPlanned, target.Summary.HasChanges, target.Base
	for _, p := range c.providers.all() {
		if slices.Contains(target.Providers, p.Address) {
			r.providers = append(r.providers, p)
		}
	}
	if err := r.open(ctx); err != nil {
		return err
	}
	// A saved plan writes to the backend that it was made with, whatever init was told.
	if r.stateID != target.StateID {
		return mismatch("the backend settings lead to another state than the one that was planned")
	}
	if changed := differences(target.SecretVars, digests(r.heldSecrets())); changed != "" {
		return newError(CodePlanStale, "the plan holds the old value of secret_var %s; nothing was applied\nplan again", changed)
	}
	if exists, err := r.selectWorkspace(ctx, r.params.Workspace == defaultWorkspace); err != nil {
		return err
	} else if !exists {
		return newError(CodePlanStale, "workspace %q was deleted after the plan was made; nothing was applied\nplan again", r.params.Workspace)
	}
	if err := r.confirm(ctx, target.Summary); err != nil {
		return err
	}
	if err := r.recheck(ctx, true); err != nil {
		return err
	}
	r.reach(StatusPlanned)
	return nil
}

// confirm reads the changes from the plan file, and checks that they are the
// summary's. Reasons are left out, since later releases may word them better.
func (r *run) confirm(ctx context.Context, summary TargetResult) error {
	var list []changes.Change
	if summary.HasChanges {
		shown, err := r.readPlan(ctx)
		if err != nil {
			return err
		}
		list = shown.List()
	}
	same := slices.EqualFunc(summary.Resources, list, func(said ResourceChange, c changes.Change) bool {
		return said.Action == Action(c.Action) && r.call.unmask(said.Address, c.Address) && r.call.unmask(said.PreviousAddress, c.Previous)
	})
	r.setChanges(list)
	if own := r.result; !same || own.Workspace != summary.Workspace || own.Add != summary.Add || own.Change != summary.Change || own.Destroy != summary.Destroy {
		return mismatch("the plan file does not do what the approved summary says")
	}
	return nil
}

// unmask reports whether a summary's address stands for this one. What the
// summary hid stays hidden, even if that secret has rotated since.
func (c *call) unmask(shown, address string) bool {
	parts, address := strings.Split(shown, redact.Mask), redact.Printable(address)
	if len(parts) == 1 || shown == address {
		return shown == address
	}
	hidden, starts := strings.CutPrefix(address, parts[0])
	hidden, ends := strings.CutSuffix(hidden, parts[len(parts)-1])
	if starts && ends {
		c.redactor.Add(hidden)
	}
	return starts && ends
}

package tfdeploy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/pattern"
)

// A Guard is a rule of the host's own. It sees each target's plan before any
// target is applied, and is asked about several targets at once.
type Guard interface {
	// Check refuses the plan by returning an error, which is shown to people.
	Check(ctx context.Context, review Review) error
}

// GuardFunc makes a [Guard] of a function.
type GuardFunc func(ctx context.Context, review Review) error

// Check calls f.
func (f GuardFunc) Check(ctx context.Context, review Review) error { return f(ctx, review) }

// A Review is one target's plan, as a [Guard] sees it.
type Review struct {
	Request Request
	Target  Target
	// Summary has the counts and the addresses.
	Summary TargetResult
	// Plan returns the whole plan, with its values and its secrets. Numbers are
	// [json.Number]. It may cost a run of the engine, and works only until Check returns.
	Plan func(ctx context.Context) (*tfjson.Plan, error)
}

func (r *run) guard(ctx context.Context) error {
	r.enter(ctx, PhaseGuard)
	if err := builtInGuard(r.params, r.changes, r.call.clean); err != nil {
		return err
	}
	var reading sync.Mutex
	review := Review{Request: r.call.req, Target: r.target, Summary: r.result}
	review.Summary.Status, review.Summary.Resources = StatusPlanned, slices.Clone(r.result.Resources)
	review.Plan = func(ctx context.Context) (*tfjson.Plan, error) {
		reading.Lock()
		defer reading.Unlock()
		return r.wholePlan(ctx)
	}
	for _, guard := range r.call.guards {
		if err := (*guard).Check(ctx, review); len(Errors(err)) > 0 {
			return join(Errors(err)) // The plan could not be read, which is no verdict.
		} else if err != nil {
			return orStopped(ctx, newError(CodeGuardRefused, "a guard refused the plan; nothing was applied\n%v", err))
		}
	}
	return nil
}

func (r *run) wholePlan(ctx context.Context) (*tfjson.Plan, error) {
	file, err := r.showPlan(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plan := new(tfjson.Plan)
	plan.UseJSONNumber(true)
	if json.NewDecoder(file).Decode(plan) != nil {
		return nil, newError(CodePlanFailed, "the engine's JSON form of the plan cannot be read")
	}
	return plan, nil
}

// builtInGuard matches addresses as they are, and shows them cleaned.
func builtInGuard(p Params, list []changes.Change, clean func(string) string) error {
	var unknown, protected, counted []changes.Change
	for _, c := range list {
		isProtected, wasProtected := pattern.Covers(p.Protect, c.Address), c.Previous != "" && pattern.Covers(p.Protect, c.Previous)
		allowed := pattern.Covers(p.AllowDestroy, c.Address) && (c.Previous == "" || pattern.Covers(p.AllowDestroy, c.Previous))
		switch {
		case !c.Known():
			c.Reason = "has the action " + c.Action
			unknown = append(unknown, c)
		case c.Action == changes.Forget && (isProtected || wasProtected):
			c.Reason = "forgotten: " + c.Reason
			protected = append(protected, c)
		case c.Destroys() && (isProtected || wasProtected):
			protected = append(protected, c)
		case wasProtected && !isProtected:
			c.Reason = "would no longer be protected"
			protected = append(protected, c)
		case c.Destroys() && !allowed:
			counted = append(counted, c)
		}
	}
	switch {
	case len(unknown) > 0:
		return newError(CodeGuardRefused, "the plan does something that this release of tfdeploy cannot judge; nothing was applied%s\n"+
			"upgrade tfdeploy, or do without that feature of the engine", reasons(unknown, clean))
	case len(protected) > 0:
		return newError(CodeProtected, "the plan gives up %s that protect covers; nothing was applied%s\n"+
			"change the module, or change protect if this is meant", objects(len(protected)), reasons(protected, clean))
	case len(counted) > p.MaxDestroy:
		return newError(CodeDestroyLimit, "the plan destroys %s and max_destroy is %d; nothing was applied%s\n"+
			"raise max_destroy, or list them in allow_destroy", objects(len(counted)), p.MaxDestroy, reasons(counted, clean))
	}
	return nil
}

// reasons lists addresses and reasons in two columns.
func reasons(list []changes.Change, clean func(string) string) string {
	const widestColumn = 50
	lines, width := make([]string, len(list)), 0
	for i, c := range list {
		lines[i] = clean(c.Address)
		width = max(width, min(widestColumn, utf8.RuneCountInString(lines[i])))
	}
	for i, c := range list {
		if lines[i] = fmt.Sprintf("%-*s  %s", width, lines[i], c.Reason); c.Previous != "" {
			lines[i] += fmt.Sprintf(" (moved from %s)", c.Previous)
		}
	}
	return listing(lines)
}

func objects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprint(n, " objects")
}

package tfdeploy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/state"
)

// finish gives the target its last status, and those outputs that are safe to hand back.
func (r *run) finish(ctx context.Context, status Status, outputs state.Outputs) {
	r.enter(ctx, PhaseOutputs)
	public := outputs.Public()
	for _, name := range slices.Sorted(maps.Keys(public)) {
		if r.call.redactor.Contains(public[name]) {
			r.warn(WarningOutputWithheld, fmt.Sprintf("output %q holds a secret, and is withheld; mark it as sensitive", name))
		} else {
			put(&r.result.Outputs, name, public[name])
		}
	}
	r.reach(status)
}

// Collect makes one result for all of a request's targets from the results of
// calls on some of them, as a host needs that spreads targets over machines.
// Make those calls without [Request.Exports], which are worked out here once
// every target is deployed. A target in no part is skipped, and for one in
// several the last part counts.
func Collect(req Request, parts ...*Result) *Result {
	result := &Result{Targets: []TargetResult{}}
	position := map[string]int{}
	for _, target := range req.Targets {
		if position[target.Host] == 0 {
			result.Targets = append(result.Targets, TargetResult{Host: target.Host, Status: StatusSkipped})
			position[target.Host] = len(result.Targets)
		}
	}
	for _, part := range parts {
		if part == nil {
			continue
		}
		for _, target := range part.Targets {
			if at := position[target.Host]; at > 0 {
				result.Targets[at-1] = target
			}
		}
		result.Warnings = append(result.Warnings, part.Warnings...)
		result.Errors = append(result.Errors, part.Errors...)
	}
	slices.SortStableFunc(result.Errors, func(a, b *Error) int { return position[a.Target] - position[b.Target] })
	slices.SortStableFunc(result.Warnings, func(a, b Warning) int { return position[a.Target] - position[b.Target] })
	result.Warnings = mergeWarnings(result.Warnings, len(result.Targets))
	result.Outputs = nameOutputs(result.Targets)

	deployed := !slices.ContainsFunc(result.Targets, func(t TargetResult) bool { return t.Status != StatusApplied && t.Status != StatusUnchanged })
	if deployed && len(result.Errors) == 0 {
		result.Exports, result.Errors = export(req.Exports, result)
	}
	return result
}

func nameOutputs(targets []TargetResult) (named map[string]string) {
	for i, target := range targets {
		for name, value := range target.Outputs {
			if len(targets) > 1 {
				put(&named, target.Host+"."+name, value)
			}
			differs := func(t TargetResult) bool { other, ok := t.Outputs[name]; return !ok || other != value }
			if i == 0 && !slices.ContainsFunc(targets, differs) {
				put(&named, name, value)
			}
		}
	}
	return named
}

// mergeWarnings drops repeats, and says once what holds for every one of several targets.
func mergeWarnings(warnings []Warning, targets int) []Warning {
	about := map[Warning]map[string]bool{}
	for _, w := range warnings {
		general := Warning{Code: w.Code, Message: w.Message}
		if about[general] == nil {
			about[general] = map[string]bool{}
		}
		about[general][w.Target] = true
	}
	var distinct []Warning
	seen := map[Warning]bool{}
	for _, w := range warnings {
		general := Warning{Code: w.Code, Message: w.Message}
		if about[general][""] || targets > 1 && len(about[general]) == targets {
			w = general
		}
		if !seen[w] {
			distinct, seen[w] = append(distinct, w), true
		}
	}
	return distinct
}

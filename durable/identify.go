package durable

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/pattern"
)

// identifiedAtOnce is how many targets one run finds the states of. It decides a release's steps, so it belongs to the format.
const identifiedAtOnce = 20

// identify finds every chosen target's state and child modules, before any is touched.
func (c *conductor) identify() error {
	req := c.Release.Request
	c.states = map[string]state{}
	if err := c.identifyTargets(chosen(req)); err != nil {
		return err
	}
	// A pattern that protects nothing so far is a mistake only if the rest of the fleet has no match either.
	others := slices.DeleteFunc(slices.Clone(req.Targets), func(t tfdeploy.Target) bool { _, known := c.states[t.Host]; return known })
	idle := func(text string) bool { return !pattern.HasWildcard(text) && !slices.Contains(c.protected, text) }
	if len(others) == 0 || !slices.ContainsFunc(req.Params.Protect, idle) {
		return nil
	}
	return c.identifyTargets(others)
}

func (c *conductor) identifyTargets(fleet []tfdeploy.Target) error {
	all := lane{op: opIdentify, atOnce: plansAtOnce}
	for targets := range slices.Chunk(fleet, identifiedAtOnce) {
		if len(all.jobs) > 0 {
			// Targets may have different modules, so only one that is in every run shows that they have moved between runs.
			targets = append(targets, fleet[0])
		}
		all.jobs = append(all.jobs, targets)
	}
	outcomes, err := c.dispatch(all)
	if err != nil {
		return err
	}
	owners := map[string]string{}
	for _, o := range outcomes {
		for _, s := range o.States {
			before, seen := c.states[s.Host]
			if seen && before.Modules != s.Modules {
				return &tfdeploy.Error{Code: tfdeploy.CodeInvalidArtifact, Message: fmt.Sprintf(
					"the child modules of target %q changed while the release fetched them; nothing was applied\npack them into the artifact, or submit it under a new ID", s.Host)}
			}
			if other, shared := owners[s.ID]; shared && other != s.Host {
				return invalid("targets %q and %q would share one state; nothing was applied; put {host} in the workspace or in a backend setting", other, s.Host)
			}
			s.Block = cmp.Or(s.Block, before.Block)
			c.states[s.Host], owners[s.ID] = s, s.Host
			c.protected = append(c.protected, s.Protected...)
		}
	}
	c.protected = slices.Compact(slices.Sorted(slices.Values(c.protected)))
	return nil
}

// pinnedTargets returns an attempt's targets with the child modules that it found, for its next attempt and for a rollback to it.
func (db database) pinnedTargets(at *attempt) ([]tfdeploy.Target, error) {
	outcomes, err := db.outcomes(dbos.WithFilterParentWorkflowID(at.row.ID), dbos.WithFilterName(turnWorkflow))
	if err != nil {
		return nil, err
	}
	modules := map[string]string{}
	for _, o := range outcomes {
		for _, s := range o.States {
			modules[s.Host] = cmp.Or(modules[s.Host], s.Modules)
		}
	}
	targets := slices.Clone(at.Release.Request.Targets)
	for i, target := range targets {
		targets[i].Modules = cmp.Or(target.Modules, modules[target.Host])
	}
	return targets, nil
}

// Package changes reads what a plan would do: addresses and actions, never values.
package changes

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy/internal/engine"
)

// The known actions.
const (
	Create  = "create"
	Update  = "update"
	Replace = "replace"
	Delete  = "delete"
	Move    = "move"
	Import  = "import"
	Forget  = "forget"
)

// A Change is what a plan does to one object.
type Change struct {
	Address string
	// Action is one of the known ones, or else the engine's own words.
	Action string
	// Previous is the address that the object moves from, if it does.
	Previous string
	Reason   string
}

// Destroys reports whether an existing object ends.
func (c Change) Destroys() bool { return c.Action == Delete || c.Action == Replace }

// Known reports whether the guard understands the action.
func (c Change) Known() bool {
	return slices.Contains([]string{Create, Update, Replace, Delete, Move, Import, Forget}, c.Action)
}

// Count counts objects as the engines do.
func Count(changes []Change) (add, change, destroy int) {
	for _, c := range changes {
		if c.Action == Create || c.Action == Replace {
			add++
		}
		if c.Action == Update {
			change++
		}
		if c.Destroys() {
			destroy++
		}
	}
	return add, change, destroy
}

// FromStream reads the changes of a plan that only creates and updates, and
// whose lines add up to the engine's own summary. For any other it reports
// false, and [FromShow] must be asked: the stream blurs deposed objects and
// reasons, and calls an action that it has no word for "noop".
func FromStream(stream *engine.Stream) ([]Change, bool) {
	var changes []Change
	for _, p := range stream.Planned {
		switch {
		case p.Previous != nil || p.Importing != nil:
			return nil, false
		case p.Action == Create || p.Action == Update:
			changes = append(changes, Change{Address: p.Resource.Address, Action: p.Action})
		case p.Action != "read" && p.Action != "open":
			return nil, false
		}
	}
	add, change, _ := Count(changes)
	if stream.Garbled || stream.Summary == nil || *stream.Summary != (engine.Summary{Add: add, Change: change}) {
		return nil, false
	}
	return sorted(changes), true
}

// A Plan is the part of `show -json` that is needed here. A tfjson.Plan would
// decode every value, and omits whether planning failed.
type Plan struct {
	FormatVersion string     `json:"format_version"`
	Errored       bool       `json:"errored"`
	Changes       []resource `json:"resource_changes"`
	Drift         []resource `json:"resource_drift"`
}

type resource struct {
	Address  string              `json:"address"`
	Previous string              `json:"previous_address"`
	Mode     tfjson.ResourceMode `json:"mode"`
	Deposed  string              `json:"deposed"`
	Reason   string              `json:"action_reason"`
	Change   struct {
		Actions      tfjson.Actions      `json:"actions"`
		Importing    *json.RawMessage    `json:"importing"`
		ReplacePaths [][]json.RawMessage `json:"replace_paths"`
		Before       json.RawMessage     `json:"before"`
		After        json.RawMessage     `json:"after"`
		AfterUnknown json.RawMessage     `json:"after_unknown"`
	} `json:"change"`
}

// FromShow reads the output of `show -json`.
func FromShow(r io.Reader) (*Plan, error) {
	plan := new(Plan)
	switch err := json.NewDecoder(r).Decode(plan); {
	case err != nil:
		return nil, errors.New("the engine's JSON form of the plan is cut short or damaged") // The cause might quote it.
	case !strings.HasPrefix(plan.FormatVersion, "1."):
		return nil, fmt.Errorf("the engine's JSON form of the plan has the unknown version %q", plan.FormatVersion)
	case plan.Errored:
		return nil, errors.New("the plan is incomplete, because planning failed")
	}
	return plan, nil
}

// List returns the plan's changes, sorted by address.
func (p *Plan) List() []Change {
	var changes []Change
	for _, r := range p.Changes {
		for _, action := range r.actions() {
			change := Change{Address: r.Address, Action: action}
			if r.Previous != r.Address {
				change.Previous = r.Previous
			}
			if change.Destroys() || action == Forget {
				change.Reason = r.reason()
			}
			changes = append(changes, change)
		}
	}
	return sorted(changes)
}

func (r resource) actions() []string {
	words := make([]string, len(r.Change.Actions))
	for i, action := range r.Change.Actions {
		words[i] = string(action)
	}
	switch phrase := strings.Join(words, " and "); phrase {
	case "read", "open":
		return nil
	case "no-op":
		if r.Change.Importing != nil {
			return []string{Import}
		} else if r.Previous != "" && r.Previous != r.Address {
			return []string{Move}
		}
		return nil
	case Delete:
		if r.Mode == tfjson.DataResourceMode {
			return nil // Dropping a data source destroys nothing.
		}
		return words
	case Create, Update, Forget, "create and forget", "forget and create":
		return words
	case "delete and create", "create and delete":
		return []string{Replace}
	default:
		return []string{fmt.Sprintf("%q", phrase)}
	}
}

var reasons = map[string]string{
	"replace_because_tainted":           "replaced because it was tainted by a failed apply",
	"replace_by_triggers":               "replaced because of replace_triggered_by",
	"replace_by_request":                "replaced on request",
	"delete_because_no_resource_config": "removed from the module",
	"delete_because_no_module":          "its module was removed",
	"delete_because_no_move_target":     "moved to an address that is not in the module",
	"delete_because_wrong_repetition":   "removed from the module by a change between count, for_each and neither",
	"delete_because_count_index":        "removed from the module by a lower count",
	"delete_because_each_key":           "removed from the module with its for_each key",
	"delete_because_enabled_false":      "no longer enabled",
}

func (r resource) reason() string {
	if r.Deposed != "" {
		return "a deposed object, left over from a failed replacement"
	}
	if reason, ok := reasons[r.Reason]; ok {
		return reason
	}
	var attributes []string
	for _, path := range r.Change.ReplacePaths {
		var name string // Deeper steps may be keys, which are values.
		if len(path) > 0 && json.Unmarshal(path[0], &name) == nil && !slices.Contains(attributes, name) {
			attributes = append(attributes, name)
		}
	}
	switch {
	case len(attributes) > 0:
		return "replaced because " + strings.Join(attributes, ", ") + " changed"
	case len(r.Change.Actions) > 1:
		return "replaced because it cannot be updated in place"
	}
	return "removed from the module"
}

func sorted(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Reason, b.Reason))
	})
	return changes
}

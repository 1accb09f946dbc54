package changes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// A Plan is the part of `show -json` that is needed here. A tfjson.Plan would
// decode every value, and omits whether planning failed.
type Plan struct {
	formatVersion    string
	errored          bool
	resources, drift []resource
	invocations      []invocation
	outputs          map[string]outputChange
	// strange names the lists of the plan that this package cannot read.
	strange []string
}

type outputChange struct {
	Actions tfjson.Actions `json:"actions"`
}

// FromShow reads the output of `show -json`.
func FromShow(r io.Reader) (*Plan, error) {
	plan := new(Plan)
	switch err := plan.decode(json.NewDecoder(r)); {
	case err != nil:
		return nil, errors.New("the engine's JSON form of the plan is cut short or damaged") // The cause might quote it.
	case !strings.HasPrefix(plan.formatVersion, "1."):
		return nil, fmt.Errorf("the engine's JSON form of the plan has the unknown version %q", plan.formatVersion)
	case plan.errored:
		return nil, errors.New("the plan is incomplete, because planning failed")
	}
	return plan, nil
}

// decode goes member by member, to notice those that it does not know. The engines
// add kinds of work, such as actions and deferred changes, as new lists under the
// same format version. So an unknown list is taken to act.
func (p *Plan) decode(decoder *json.Decoder) error {
	known := map[json.Token]any{
		"format_version":      &p.formatVersion,
		"errored":             &p.errored,
		"resource_changes":    &p.resources,
		"resource_drift":      &p.drift,
		"action_invocations":  &p.invocations,
		"output_changes":      &p.outputs,
		"checks":              new(presence),
		"relevant_attributes": new(presence),
	}
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return errors.New("not an object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var other presence
		into, ok := known[name]
		if !ok {
			into = &other
		}
		if err := decoder.Decode(into); err != nil {
			return err
		} else if other.hasItems {
			p.strange = append(p.strange, fmt.Sprint(name))
		}
	}
	_, err := decoder.Token()
	return err
}

// A presence skips a value, and notes whether it is a list with something in it.
type presence struct{ hasItems bool }

func (p *presence) UnmarshalJSON(value []byte) error {
	rest, isList := bytes.CutPrefix(value, []byte("["))
	p.hasItems = isList && string(bytes.TrimSpace(rest)) != "]"
	return nil
}

// List returns the plan's changes, sorted by address. An action block is listed
// once for each time that it runs.
func (p *Plan) List() []Change {
	var changes []Change
	for _, r := range p.resources {
		changes = append(changes, r.changes()...)
	}
	for _, i := range p.invocations {
		changes = append(changes, Change{Address: i.Address, Action: Invoke, Reason: i.reason()})
	}
	for name, output := range p.outputs {
		if change := (Change{Address: "output." + name, Action: output.action()}); change.Action != "" && !change.Known() {
			changes = append(changes, change)
		}
	}
	for _, name := range p.strange {
		changes = append(changes, Change{Address: "the plan", Action: unknown(name)})
	}
	return Sorted(changes)
}

// An Output is what a plan does to one output: [Create], [Update] or [Delete].
type Output struct{ Name, Action string }

// Outputs returns the outputs that change, sorted by name.
func (p *Plan) Outputs() []Output {
	var outputs []Output
	for _, name := range slices.Sorted(maps.Keys(p.outputs)) {
		if action := p.outputs[name].action(); action != "" {
			outputs = append(outputs, Output{name, action})
		}
	}
	return outputs
}

// action is empty for an output that stays as it is.
func (o outputChange) action() string {
	switch phrase := strings.Join(wordsOf(o.Actions), " and "); phrase {
	case "no-op":
		return ""
	case Create, Update, Delete:
		return phrase
	default:
		return unknown(phrase)
	}
}

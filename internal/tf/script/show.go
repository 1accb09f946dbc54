package script

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
)

// A shownPlan is the JSON form of a plan.
type shownPlan struct {
	FormatVersion   string                   `json:"format_version"`
	Variables       map[string]shownVariable `json:"variables"`
	ResourceChanges []shownResource          `json:"resource_changes"`
	OutputChanges   map[string]shownChange   `json:"output_changes"`
}

type shownVariable struct {
	Value string `json:"value"`
}

type shownResource struct {
	Address string          `json:"address"`
	Module  string          `json:"module_address,omitempty"`
	Mode    string          `json:"mode"`
	Type    string          `json:"type"`
	Name    string          `json:"name"`
	Index   json.RawMessage `json:"index,omitempty"`
	Change  shownChange     `json:"change"`
}

type shownChange struct {
	Actions []string        `json:"actions"`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
}

const instanceKey = `\d+|"(?:[^"\\]|\\.)*"`

var addressParts = regexp.MustCompile(`^(?:(module\..+)\.)?([\w-]+)\.([\w-]+)(?:\[(` + instanceKey + `)\])?$`)

// CheckAddress refuses what is not the address of an object.
func CheckAddress(address string) error {
	if !addressParts.MatchString(address) {
		return fmt.Errorf("%q is not an object's address, such as aws_eip.nat[0]", address)
	}
	return nil
}

func (r *run) show() error {
	if r.operand() == "" { // This asks for the state's sensitive values, and no object has one.
		r.print(`{"format_version":"1.0"}`)
		return nil
	}
	var p plan
	if err := readJSON(r.path(r.operand()), &p); err != nil {
		return err
	}
	shown := shownPlan{FormatVersion: "1.2", Variables: map[string]shownVariable{}, OutputChanges: map[string]shownChange{}}
	for name, value := range p.Vars {
		shown.Variables[name] = shownVariable{value}
	}
	for name, action := range p.outputActions() {
		shown.OutputChanges[name] = shownChange{[]string{action}, p.Base.Outputs[name].Value, p.Outputs[name].Value}
	}
	for _, change := range slices.Concat(p.Changes, p.kept()) {
		parts := addressParts.FindStringSubmatch(change.Address)
		shown.ResourceChanges = append(shown.ResourceChanges, shownResource{
			Address: change.Address, Module: parts[1], Mode: "managed", Type: parts[2], Name: parts[3], Index: json.RawMessage(parts[4]),
			Change: shownChange{change.steps(), change.Before, change.After},
		})
	}
	return json.NewEncoder(r.stdout).Encode(shown)
}

// kept lists the objects that the plan leaves alone.
func (p plan) kept() (kept []Change) {
	for _, object := range p.Base.Resources {
		if !slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Address == object.Address }) {
			values := object.Instances[0].Attributes
			kept = append(kept, Change{Address: object.Address, Action: Keep, Before: values, After: values})
		}
	}
	return kept
}

package diff

import (
	"io"
	"slices"
)

// Attributes returns the sorted names of the top-level attributes that change, for
// each object that is updated or replaced. If the plan lists no object, they are
// those that changed outside. Addresses are as the plan has them: not redacted.
//
// If nothing but their sensitivity changes, the names end in " (sensitivity)".
func Attributes(planJSON io.Reader) (map[string][]string, error) {
	p, err := readPlan(planJSON)
	if err != nil {
		return nil, err
	}
	resources := p.Resources
	if len(resources) == 0 {
		resources = p.Drift
	}
	written, names := code{}.add("", p.Configuration.Root), map[string][]string{}
	for _, r := range resources {
		if r.Deposed == "" && (r.Change.Actions.Update() || r.Change.replaces()) {
			names[r.Address] = r.attributes(written)
		}
	}
	return names, nil
}

func (r resource) attributes(written code) []string {
	values := r.Change.values()
	names := append([]string{}, slices.DeleteFunc(values.changed(), r.isReset(values, written))...)
	if len(names) == 0 && !r.Change.replaces() {
		for _, name := range values.remarked() {
			names = append(names, name+" (sensitivity)")
		}
	}
	return names
}

// isReset tells the attributes, such as an ID, that change only because the object is
// replaced. What the module takes from another object is a change, even while unknown.
func (r resource) isReset(values pair, written code) func(name string) bool {
	if !r.Change.replaces() {
		return func(string) bool { return false }
	}
	expressions := written.of(r.Address)
	return func(name string) bool {
		attribute := values.member(name)
		return !expressions[name].refers && !attribute.either(func(v *value) bool { return v.holdsForcing }) && attribute.onlyResets()
	}
}

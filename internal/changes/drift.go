package changes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// A Drift is an object that was changed outside the engine.
type Drift struct {
	Address    string
	Deleted    bool
	Attributes []string
}

// Drifted lists the outside changes that the plan would act on. Those that it
// accepts, such as a new timestamp or one under ignore_changes, are no drift.
func (p *Plan) Drifted() []Drift {
	planned := map[string]resource{}
	for _, r := range p.Changes {
		if r.Deposed == "" && !r.Change.Actions.NoOp() {
			planned[r.Address] = r
		}
	}
	var drifted []Drift
	for _, outside := range p.Drift {
		response, ok := planned[outside.Address]
		if !ok {
			continue
		}
		if outside.Change.Actions.Delete() {
			drifted = append(drifted, Drift{Address: outside.Address, Deleted: true})
			continue
		}
		touched := response.changedAttributes()
		attributes := slices.DeleteFunc(outside.changedAttributes(), func(name string) bool { return !slices.Contains(touched, name) })
		if len(attributes) > 0 {
			drifted = append(drifted, Drift{Address: outside.Address, Attributes: attributes})
		}
	}
	slices.SortFunc(drifted, func(a, b Drift) int { return cmp.Compare(a.Address, b.Address) })
	return drifted
}

func (r resource) changedAttributes() []string {
	var before, after map[string]json.RawMessage
	// An object that does not exist is null, and has no attributes.
	_ = json.Unmarshal(r.Change.Before, &before)
	_ = json.Unmarshal(r.Change.After, &after)
	changed := map[string]bool{}
	for _, side := range []map[string]json.RawMessage{before, after} {
		for name := range side {
			if !bytes.Equal(before[name], after[name]) && (!isEmpty(before[name]) || !isEmpty(after[name])) {
				changed[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(changed))
}

// isEmpty is needed because many providers turn null into an empty value on their first read.
func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "{}", "[]", `""`}, string(value))
}

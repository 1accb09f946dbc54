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
	for _, r := range p.resources {
		if r.Deposed == "" && !r.Change.Actions.NoOp() {
			planned[r.Address] = r
		}
	}
	var drifted []Drift
	for _, outside := range p.drift {
		response, ok := planned[outside.Address]
		if !ok || outside.Deposed != "" {
			continue
		}
		if outside.Change.Actions.Delete() {
			drifted = append(drifted, Drift{Address: outside.Address, Deleted: true})
			continue
		}
		whole := history{outside.Change.Before, outside.Change.After, response.Change.After, response.Change.AfterUnknown}
		if attributes := whole.overruled(); len(attributes) > 0 {
			drifted = append(drifted, Drift{Address: outside.Address, Attributes: attributes})
		}
	}
	slices.SortFunc(drifted, func(a, b Drift) int { return cmp.Compare(a.Address, b.Address) })
	return drifted
}

// A history is one value as it was recorded, as it is found and as it is planned.
type history struct {
	recorded, found, planned json.RawMessage
	// unknown is true, at any depth, where the provider will choose the planned value.
	unknown json.RawMessage
}

// overruled names the members of an object that were changed outside, and that the plan changes again.
func (h history) overruled() []string {
	recorded, found, planned, unknown := members(h.recorded), members(h.found), members(h.planned), members(h.unknown)
	names := slices.AppendSeq(slices.Collect(maps.Keys(recorded)), maps.Keys(found))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return !history{recorded[name], found[name], planned[name], unknown[name]}.isOverruled()
	})
}

// isOverruled looks inside maps, since ignore_changes may name a single key.
func (h history) isOverruled() bool {
	switch {
	case string(h.unknown) == "true" || same(h.recorded, h.found) || same(h.found, h.planned):
		return false
	case members(h.recorded) != nil || members(h.found) != nil:
		return len(h.overruled()) > 0
	}
	return true
}

// members is nil for anything but an object.
func members(value json.RawMessage) map[string]json.RawMessage {
	var object map[string]json.RawMessage
	_ = json.Unmarshal(value, &object)
	return object
}

func same(a, b json.RawMessage) bool { return bytes.Equal(a, b) || isEmpty(a) && isEmpty(b) }

// isEmpty is needed because many providers turn null into an empty value on their first read.
func isEmpty(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "{}", "[]", `""`}, string(value))
}

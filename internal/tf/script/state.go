package script

import (
	"encoding/json"
	"slices"
)

// A state is written as the engines write theirs.
type state struct {
	Version   int               `json:"version"`
	Lineage   string            `json:"lineage"`
	Serial    uint64            `json:"serial"`
	Outputs   map[string]Output `json:"outputs"`
	Resources []resource        `json:"resources"`
	// Applied has the IDs of changes. It is in the file, so that it survives a recovery.
	Applied []string `json:"applied"`
}

type resource struct {
	Mode      string      `json:"mode"`
	Address   string      `json:"name"`
	Instances [1]instance `json:"instances"`
}

type instance struct {
	Attributes json.RawMessage `json:"attributes"`
}

// current returns a copy of the state, with the objects that its pending changes take for granted.
func (r *run) current() state {
	s := r.states[r.name]
	s.Version, s.Lineage, s.Serial = 4, "script", s.Serial+r.scripted.Writes
	s.Resources, s.Applied = slices.Clone(s.Resources), slices.Clone(s.Applied)
	for _, change := range s.pending(r.scripted.Changes) {
		if change.Action != Create {
			s.put(change.Address, change.Before)
		}
	}
	return s
}

// store fails the command if the backend refuses the state.
func (r *run) store(s state) (stored bool) {
	if r.scripted.RefusesState {
		r.fail(diagnostic{Summary: "Failed to save state", Detail: "Error saving state: HTTP error: 403"})
		return false
	}
	s.Serial -= r.scripted.Writes
	r.states[r.name] = s
	return true
}

func (s *state) pending(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return slices.Contains(s.Applied, c.ID) })
}

func (s *state) put(address string, values json.RawMessage) {
	s.remove(address)
	s.Resources = append(s.Resources, resource{Mode: "managed", Address: address, Instances: [1]instance{{values}}})
}

func (s *state) remove(address string) {
	s.Resources = slices.DeleteFunc(s.Resources, func(r resource) bool { return r.Address == address })
}

func (r *run) pull() error { return json.NewEncoder(r.stdout).Encode(r.current()) }

func (r *run) list() error {
	for _, object := range r.current().Resources {
		r.print(object.Address)
	}
	return nil
}

func (r *run) push() error {
	var pushed state
	if err := readJSON(r.path(r.operand()), &pushed); err != nil || !r.lockIsFree() {
		return err
	}
	if pushed.Serial <= r.current().Serial {
		r.fail(diagnostic{Summary: "Failed to write state", Detail: "cannot import a state over a newer one"})
	} else {
		r.store(pushed)
	}
	return nil
}

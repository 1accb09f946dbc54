package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// Objects has a state's managed objects and outputs: by a digest of each one's
// content, a digest of its identity. Addresses would not do, since the engines
// differ in when a move reaches the state, and a deposed object has none of its own.
type Objects map[string]string

// add knows an object by its ID or, if it has none, by its place.
func (o Objects) add(resourceType, place string, attributes json.RawMessage) (identity string) {
	var object struct {
		ID string `json:"id"`
	}
	if json.Unmarshal(attributes, &object) != nil || object.ID == "" {
		object.ID = place
	}
	identity = digest(resourceType, object.ID)
	o[digest(resourceType, canonical(attributes))] = identity
	return identity
}

// Known reports whether before or after knows of each object, in whatever form.
func (o Objects) Known(before, after Objects) bool {
	was, is := before.identities(), after.identities()
	for content, identity := range o {
		if !was[identity] && !is[identity] && before[content] == "" {
			return false
		}
	}
	return true
}

// Between reports whether each object is exactly as it is in before or in after,
// like those of a state that was written on the way from one to the other. One
// that both have may be missing only amid one of that way's replacements.
func (o Objects) Between(before, after Objects, replacements int) bool {
	for content := range o {
		if before[content] == "" && after[content] == "" {
			return false
		}
	}
	present, kept := o.identities(), after.identities()
	for content, identity := range before {
		if !kept[identity] || present[identity] {
			continue
		}
		if replacements--; replacements < 0 || after[content] != "" {
			return false
		}
	}
	return true
}

func (o Objects) identities() map[string]bool {
	all := map[string]bool{}
	for _, identity := range o {
		all[identity] = true
	}
	return all
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

package config

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// An entry is a key of a mapping, and its value.
type entry struct {
	key, value *yaml.Node
	// fragment marks a key without a value between braces, as the b of {key: a,b}
	// is. It may be the tail of a password, so no message quotes it.
	fragment bool
}

// entries lists a mapping's own entries, and then those that it merges and does not override.
func (d *decoder) entries(n *yaml.Node) []entry {
	seen := map[string]bool{}
	return slices.DeleteFunc(d.appendEntries(nil, n), func(e entry) bool {
		overridden := seen[e.key.Value]
		seen[e.key.Value] = true
		return overridden
	})
}

func (d *decoder) appendEntries(entries []entry, n *yaml.Node) []entry {
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := unalias(pair[0]), unalias(pair[1])
		e := entry{key, pair[1], n.Style&yaml.FlowStyle != 0 && isNull(value) && value.Value == ""}
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.mistake(key, "a key must be text; put it in quotes")
		case repeated && !e.fragment:
			d.mistake(pair[0], "the key %.100q is repeated; it is first on line %d", key.Value, first)
		case repeated:
			d.refuseFragment(e)
		case key.ShortTag() != "!!merge":
			entries = append(entries, e)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = pair[1:]
		}
		lines[key.Value] = pair[0].Line
	}
	for _, source := range merged {
		if unalias(source).Kind == yaml.MappingNode {
			entries = d.appendEntries(entries, unalias(source))
		} else {
			d.mistake(source, "<< takes a mapping, or a list of mappings")
		}
	}
	return entries
}

func (d *decoder) refuseFragment(e entry) {
	d.mistake(e.key, "the key in column %d has no value; between braces, put text that holds a comma in quotes", e.key.Column)
}

// member returns the value of a mapping's key, or nil.
func (d *decoder) member(n *yaml.Node, key string) *yaml.Node {
	if n.Kind == yaml.MappingNode {
		for _, e := range d.entries(n) {
			if e.key.Value == key {
				return unalias(e.value)
			}
		}
	}
	return nil
}

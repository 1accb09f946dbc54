package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"
)

type kind uint8

const (
	null kind = iota
	unknown
	boolean
	number
	text
	list
	object
	// A placeholder stands for a value that is not shown.
	placeholder
)

// A value is a tree of JSON with the plan's marks. A nil value is one that is absent.
type value struct {
	kind    kind
	text    string // of anything but a list or an object
	items   []*value
	members map[string]*value
	// hash covers the content and not the marks. It compares trees in constant time.
	hash uint64

	sensitive, holdsSensitive bool
	forces, holdsForcing      bool // a replacement
}

var seed = maphash.MakeSeed()

// parse joins a value with its marks, which have its shape and true where they apply.
func parse(content, sensitive, unknowns json.RawMessage) *value {
	return build(decode(content), decode(sensitive), decode(unknowns))
}

// decode takes JSON that is known to be valid, or none.
func decode(valid []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	return tree
}

func build(content, sensitive, unknowns any) *value {
	v := &value{text: "null", sensitive: sensitive == true}
	switch content := content.(type) {
	case bool:
		v.kind, v.text = boolean, fmt.Sprint(content)
	case json.Number:
		v.kind, v.text = number, string(content)
	case string:
		v.kind, v.text = text, content
	case []any:
		v.kind = list
		for i, item := range content {
			v.items = append(v.items, build(item, itemOf(sensitive, i), itemOf(unknowns, i)))
		}
	case map[string]any:
		v.kind, v.members = object, make(map[string]*value, len(content))
		marks, _ := sensitive.(map[string]any)
		pending, _ := unknowns.(map[string]any)
		for key, member := range content {
			v.members[key] = build(member, marks[key], pending[key])
		}
		for key, mark := range pending {
			if mark == true && v.members[key] == nil { // The plan leaves unknown members out.
				v.members[key] = build(nil, marks[key], mark)
			}
		}
	}
	if unknowns == true {
		v.kind, v.text = unknown, "(known after apply)"
	}
	v.summarize()
	return v
}

func itemOf(marks any, i int) any {
	if items, _ := marks.([]any); i < len(items) {
		return items[i]
	}
	return nil
}

// summarize sets what follows from the value's parts.
func (v *value) summarize() {
	type step struct {
		key  string
		a, b uint64
	}
	v.hash, v.holdsSensitive = maphash.Comparable(seed, step{key: v.text, a: uint64(v.kind)}), v.sensitive
	for _, item := range v.items {
		v.hash = maphash.Comparable(seed, step{a: v.hash, b: item.hash})
		v.holdsSensitive = v.holdsSensitive || item.holdsSensitive
	}
	for key, member := range v.members {
		v.hash += maphash.Comparable(seed, step{key: key, b: member.hash})
		v.holdsSensitive = v.holdsSensitive || member.holdsSensitive
	}
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

func (v *value) isNull() bool { return v == nil || v.kind == null }

func (v *value) isEmpty() bool {
	return v.isNull() || v.kind == text && v.text == "" || (v.kind == list || v.kind == object) && len(v.items)+len(v.members) == 0
}

func (v *value) member(key string) *value {
	if v == nil {
		return nil
	}
	return v.members[key]
}

func (v *value) keys() []string {
	if v == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(v.members))
}

// all yields the value and each of its parts, at any depth.
func (v *value) all() iter.Seq[*value] {
	return func(yield func(*value) bool) {
		for todo := []*value{v}; v != nil && len(todo) > 0; {
			last := todo[len(todo)-1]
			if !yield(last) {
				return
			}
			todo = slices.AppendSeq(append(todo[:len(todo)-1], last.items...), maps.Values(last.members))
		}
	}
}

// document is the list or object that a string holds as JSON, or nil.
func (v *value) document() *value {
	if !v.is(text) {
		return nil
	}
	trimmed := strings.TrimSpace(v.text)
	if !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") || !json.Valid([]byte(trimmed)) {
		return nil
	}
	return build(decode([]byte(trimmed)), nil, nil)
}

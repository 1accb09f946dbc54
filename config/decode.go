package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// A decoder fills structs, by their JSON names, from one file's document. The
// YAML library's own would take null for "", read 010 as eight, and word its
// errors in Go's types.
type decoder struct {
	path  string
	wrong *mistakes
	// flattened remembers each mapping's entries, so that merges of merges stay
	// cheap. It holds nil while a mapping is being flattened.
	flattened map[*yaml.Node][]entry
}

type entry struct{ key, value *yaml.Node }

func newDecoder(path string, wrong *mistakes) *decoder {
	return &decoder{path: path, wrong: wrong, flattened: map[*yaml.Node][]entry{}}
}

// decodeFile fills into, and reports whether the file could be parsed at all.
func decodeFile[T any](path string, into *T, wrong *mistakes) bool {
	root, err := readDocument(path)
	if err != nil {
		wrong.include(err)
		return false
	}
	return newDecoder(path, wrong).decode(root, "", reflect.ValueOf(into).Elem())
}

func (d *decoder) mistake(at *yaml.Node, format string, args ...any) {
	d.wrong.Add("%s:%d: %s", d.path, at.Line, fmt.Sprintf(format, args...))
}

// decode sets v from the node called name, and reports whether the node had v's shape.
func (d *decoder) decode(n *yaml.Node, name string, v reflect.Value) bool {
	n = unalias(n)
	if isNull(n) {
		return true
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if problem := misfit(n, v); problem != "" {
		d.mistake(n, "%s %s", cmp.Or(name, "the file"), problem)
		return false
	}
	switch {
	case n.Kind == yaml.ScalarNode:
		if err := setScalar(v, n.Value); err != nil {
			d.mistake(n, "%s is %q: %v", name, n.Value, err)
			return false
		}
	case n.Kind == yaml.SequenceNode:
		v.Set(reflect.MakeSlice(v.Type(), 0, len(n.Content)))
		for i, item := range n.Content {
			if element, ok := d.element(item, fmt.Sprintf("%s[%d]", name, i), v.Type().Elem()); ok {
				v.Set(reflect.Append(v, element))
			}
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range d.entries(n) {
			if element, ok := d.element(e.value, below(name, e.key.Value), v.Type().Elem()); ok {
				v.SetMapIndex(reflect.ValueOf(e.key.Value), element)
			}
		}
	default:
		d.fill(d.entries(n), name, v)
	}
	return true
}

// element decodes a member of a list or map. Null, which elsewhere leaves a key
// unset, could there mean "", "null" or nothing, so it is refused.
func (d *decoder) element(n *yaml.Node, name string, t reflect.Type) (reflect.Value, bool) {
	v := reflect.New(t).Elem()
	if isNull(n) {
		hint := "give it one, or remove it"
		if t.Kind() == reflect.String {
			hint = `remove it, or write "" for an empty text or "null" for that word`
		}
		d.mistake(n, "%s has no value; %s", name, hint)
		return v, false
	}
	return v, d.decode(n, name, v)
}

// fill sets the fields of the struct v.
func (d *decoder) fill(entries []entry, name string, v reflect.Value) {
	fields := fieldsOf(v.Type())
	for _, e := range entries {
		if index, ok := fields[e.key.Value]; ok {
			d.decode(e.value, below(name, e.key.Value), v.FieldByIndex(index))
			continue
		}
		d.mistake(e.key, "unknown key %q; %s", below(name, e.key.Value), suggestKey(e.key.Value, fields))
	}
}

// entries lists a mapping's own entries, and then those that it merges and does not override.
func (d *decoder) entries(n *yaml.Node) []entry {
	if known, seen := d.flattened[n]; seen {
		if known == nil {
			d.mistake(n, "this mapping merges itself")
		}
		return known
	}
	d.flattened[n] = nil
	own, merged, lines := []entry{}, []entry{}, map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := unalias(pair[0]), pair[1]
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.mistake(key, "a key must be text; put it in quotes")
			continue
		case repeated:
			d.mistake(pair[0], "the key %q is repeated; it is first on line %d", key.Value, first)
			continue
		case key.ShortTag() == "!!merge":
			merged = d.merge(unalias(value))
		default:
			own = append(own, entry{key, value})
		}
		lines[key.Value] = key.Line
	}
	for _, e := range merged {
		if _, overridden := lines[e.key.Value]; !overridden {
			own, lines[e.key.Value] = append(own, e), e.key.Line
		}
	}
	d.flattened[n] = own
	return own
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

func (d *decoder) merge(n *yaml.Node) (merged []entry) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	for _, source := range sources {
		if unalias(source).Kind != yaml.MappingNode {
			d.mistake(source, "<< takes a mapping, or a list of mappings")
			continue
		}
		merged = append(merged, d.entries(unalias(source))...)
	}
	return merged
}

// misfit says why n cannot be a v, or nothing if it can.
func misfit(n *yaml.Node, v reflect.Value) string {
	if tag := n.ShortTag(); !strings.HasPrefix(tag, "!!") || tag == "!!binary" {
		return fmt.Sprintf("has the tag %s, which is not supported; put text that starts with ! in quotes", tag)
	}
	want, problem := yaml.ScalarNode, `must be a single value; put text with braces or brackets in quotes, as in "{host}" or '["a", "b"]'`
	if _, isText := v.Addr().Interface().(encoding.TextUnmarshaler); !isText {
		switch v.Kind() {
		case reflect.Slice:
			want, problem = yaml.SequenceNode, "must be a list, as in [a, b]"
		case reflect.Map, reflect.Struct:
			want, problem = yaml.MappingNode, "must be a mapping, as in {key: value}"
		}
	}
	if n.Kind == want {
		return ""
	}
	return problem
}

var yamlBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// setScalar reads text as typed: only v's type says what it means.
func setScalar(v reflect.Value, text string) error {
	var err error
	var want string
	switch into := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return into.UnmarshalText([]byte(text))
	case *time.Duration:
		*into, err = time.ParseDuration(text)
		want = "a duration, such as 90s or 72h"
	case *int:
		*into, err = strconv.Atoi(text)
		want = "a whole number"
	case *bool:
		*into, err = strconv.ParseBool(cmp.Or(yamlBooleans[strings.ToLower(text)], text))
		want = "true or false"
	default:
		v.SetString(text)
	}
	if err != nil {
		return fmt.Errorf("it must be %s", want)
	}
	return nil
}

// fieldsOf maps a struct's JSON names to its fields.
func fieldsOf(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	return fields
}

func unalias(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

func below(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

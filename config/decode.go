package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// A decoder fills structs, by their JSON names, from one file's document. The
// YAML library's own would take null for "", read 010 as eight, and word its
// errors in Go's types.
type decoder struct {
	// path is empty if the document is from no file.
	path  string
	wrong *mistakes
}

// decodeFile hands a file's document to decode, and reports whether it could be read at all.
func (m *mistakes) decodeFile(path string, decode func(d *decoder, root *yaml.Node) bool) bool {
	root, err := readDocument(path)
	m.include(err)
	return err == nil && decode(&decoder{path, m}, root) && !m.Full()
}

// into makes the argument of decodeFile that fills a struct.
func into[T any](v *T) func(*decoder, *yaml.Node) bool {
	return func(d *decoder, root *yaml.Node) bool { return d.decode(root, "", reflect.ValueOf(v).Elem()) }
}

func (d *decoder) mistake(at *yaml.Node, format string, args ...any) {
	if d.path != "" {
		format, args = "%s:%d: "+format, append([]any{d.path, at.Line}, args...)
	}
	d.wrong.Add(format, args...)
}

// decode sets v from the node called name, and reports whether the node had v's shape.
func (d *decoder) decode(n *yaml.Node, name string, v reflect.Value) bool {
	n = unalias(n)
	if isNull(n) {
		return true
	}
	if v.Kind() == reflect.Pointer {
		element, ok := d.element(n, name, v.Type().Elem())
		if ok {
			v.Set(element.Addr())
		}
		return ok
	}
	if own, ok := v.Addr().Interface().(selfDecoder); ok {
		return own.decodeFrom(d, n, name)
	}
	if !d.fits(n, name, v) {
		return false
	}
	switch {
	case n.Kind == yaml.ScalarNode:
		if err := setScalar(v, n.Value); err != nil {
			d.mistake(n, "%s is %.100q: %v", name, n.Value, err)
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
			if e.fragment {
				d.refuseFragment(e)
			} else if element, ok := d.element(e.value, below(name, e.key.Value), v.Type().Elem()); ok {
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
		} else if e.fragment {
			d.refuseFragment(e)
		} else if !d.wrong.Full() {
			d.mistake(e.key, "unknown key %q; %s", below(name, e.key.Value), suggestKey(e.key.Value, fields))
		}
	}
}

func (d *decoder) fits(n *yaml.Node, name string, v reflect.Value) bool {
	problem := misfit(n, v)
	if problem != "" {
		d.mistake(n, "%s %s", cmp.Or(name, "the file"), problem)
	}
	return problem == ""
}

func hasTag(n *yaml.Node) bool {
	tag := n.ShortTag()
	return !strings.HasPrefix(tag, "!!") || tag == "!!binary"
}

// misfit says why n cannot be a v, or nothing if it can.
func misfit(n *yaml.Node, v reflect.Value) string {
	if hasTag(n) {
		return "has a tag, which is not supported; put text that starts with ! in quotes"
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
	switch field := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return field.UnmarshalText([]byte(text))
	case *time.Duration:
		*field, err = time.ParseDuration(text)
		want = "a duration, such as 90s or 72h"
	case *int:
		*field, err = strconv.Atoi(text)
		want = "a whole number"
	case *float64:
		*field, err = strconv.ParseFloat(text, 64)
		want = "a number, such as 0.01"
	case *bool:
		*field, err = strconv.ParseBool(cmp.Or(yamlBooleans[strings.ToLower(text)], text))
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

// below names a key of the mapping called parent, for messages.
func below(parent, key string) string {
	return strings.TrimPrefix(fmt.Sprintf("%s.%.100s", parent, key), ".")
}

package tfdeploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// WithSensitiveOutputs fills [TargetResult.Sensitive]. By default those outputs are only named.
func WithSensitiveOutputs() Option {
	return func(s *settings) error { s.sensitiveOutputs = true; return nil }
}

// Sensitive is the value of an output that is withheld. It neither prints nor marshals as that.
type Sensitive struct {
	// A function, because fmt would show what a pointer leads to.
	reveal func() string
}

// Reveal returns the value, in the form of [Result.Outputs].
func (s Sensitive) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// String hides the value.
func (Sensitive) String() string { return "(sensitive)" }

// Decode fills the struct that into points to from the target's outputs. Each exported
// field takes the output that its json tag names. That must exist, unless the field
// is a pointer or tagged omitempty. A field of type [Sensitive] takes a withheld one.
func (t TargetResult) Decode(into any) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("outputs decode into a pointer to a struct, and not into %T", into)
	}
	var failures []error
	for field, value := range pointer.Elem().Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" {
			continue
		} else if name == "" {
			name = field.Name
		}
		optional := field.Type.Kind() == reflect.Pointer || strings.Contains(options, "omit")
		if err := t.decodeOutput(name, value, optional); err != nil {
			failures = append(failures, fmt.Errorf("output %q of target %q %w", name, t.Host, err))
		}
	}
	return errors.Join(failures...)
}

func (t TargetResult) decodeOutput(name string, field reflect.Value, optional bool) error {
	text, public := t.Outputs[name]
	hidden, revealed := t.Sensitive[name]
	if public {
		hidden = sensitive(text)
	}
	for _, value := range []reflect.Value{reflect.ValueOf(hidden), reflect.ValueOf(&hidden)} {
		if field.Type() == value.Type() && (public || revealed) {
			field.Set(value)
			return nil
		}
	}
	switch {
	case slices.Contains(t.Withheld, name):
		return errors.New("is withheld; use WithSensitiveOutputs, and a field of type Sensitive")
	case !public && optional:
		return nil
	case !public:
		return fmt.Errorf("is null or missing; there are %q", slices.Sorted(maps.Keys(t.Outputs)))
	}
	// A string comes bare, so only the field tells "007" from a number, and "null" from none.
	quoted, _ := json.Marshal(text)
	takesAll := field.Kind() == reflect.Interface || field.Type() == reflect.TypeFor[json.RawMessage]()
	if !takesAll && json.Unmarshal(quoted, field.Addr().Interface()) == nil {
		return nil
	} else if takesAll && !json.Valid([]byte(text)) {
		text = string(quoted)
	}
	if err := json.Unmarshal([]byte(text), field.Addr().Interface()); err != nil {
		return fmt.Errorf("does not fit %s: %w", field.Type(), err)
	}
	return nil
}

func sensitive(value string) Sensitive { return Sensitive{func() string { return value }} }

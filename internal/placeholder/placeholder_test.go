package placeholder

import (
	"strings"
	"testing"
)

var values = Values{Host: "{tenant}", Application: "shop", Labels: map[string]string{"k8s.io/zone-a": "z", "région": "eu"}}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"{application}-{host}": "shop-{tenant}", // one pass
		"a{tenant}b":           "ab",
		"{labels.k8s.io/zone-a} {labels.région}": "z eu",
		"${application} $${host}":                "${application} $${host}",
		`{role_arn = "{application}"} {} {1}`:    `{role_arn = "shop"} {} {1}`,
		"{{application}} { application }":        "{shop} { application }",
	} {
		if got, err := Expand(text, values.Lookup); got != want || err != nil {
			t.Errorf("Expand(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestWhatCannotBeExpanded(t *testing.T) {
	if _, err := Expand("{id}", values.Lookup); err == nil || !strings.Contains(err.Error(), "{id}") {
		t.Errorf("an unknown placeholder gave %v", err)
	}
	if got, err := ExpandKnown("/{id}/{application}", values.Lookup); got != "/{id}/shop" || err != nil {
		t.Errorf("free text gave %q, %v", got, err)
	}
	if _, err := ExpandKnown("{labels.rack}", values.Lookup); err == nil || !strings.Contains(err.Error(), `"rack"`) {
		t.Errorf("a missing label gave %v", err)
	}
}

// If every placeholder stands for itself, no text changes; and a value is never expanded again.
func FuzzExpand(f *testing.F) {
	f.Add("{host}${host}{{labels.a}}{a = 1}\xff")
	f.Fuzz(func(t *testing.T, text string) {
		itself := func(name string) (string, bool, error) { return "{" + name + "}", true, nil }
		if got, err := Expand(text, itself); got != text || err != nil {
			t.Fatalf("Expand(%q) = %q, %v", text, got, err)
		}
		if got, err := Expand("<{host}>", Values{Host: text}.Lookup); got != "<"+text+">" || err != nil {
			t.Fatalf("the value %q became %q, %v", text, got, err)
		}
	})
}

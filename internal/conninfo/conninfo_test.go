package conninfo

import (
	"maps"
	"strings"
	"testing"
)

func TestPairs(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"":                             {},
		" host = a\tport=1 host=b\n":   {"host": "b", "port": "1"},
		`a='x \' y=z' b=c\ d e='' f=`:  {"a": "x ' y=z", "b": "c d", "e": "", "f": ""},
		"user= password=x options=a=b": {"user": "password=x", "options": "a=b"},
	} {
		if got := maps.Collect(Pairs(text)); !maps.Equal(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
}

func FuzzPairs(f *testing.F) {
	f.Add("' host=x \\\n\xff")
	f.Fuzz(func(t *testing.T, value string) {
		for range Pairs(value) {
			break
		}
		text := "host=a password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "' port=1"
		if got := maps.Collect(Pairs(text)); !Is(text) || !maps.Equal(got, map[string]string{"host": "a", "password": value, "port": "1"}) {
			t.Fatalf("%q gave %q", text, got)
		}
	})
}

package pattern

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// printed is an address as the engines write it.
func printed(key string) string {
	return "t.n[" + string(hclwrite.TokensForValue(cty.StringVal(key)).Bytes()) + "]"
}

func TestAKeyMatchesInAnySpelling(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"t.n[\"zoe\u0308\"]", "zoë", true},
		{`t.n["zoe\u0308"]`, "zoë", true},
		{`*["zo\u00EB*`, "zoe\u0308y", true},
		{`t.n["zoe"]`, "zoë", false},
		{"t.n[\"a\u00a0b\"]", "a\u00a0b", true},
		{"t.n[\"a\tb\"]", "a\tb", true},
		{`t.n["a\u000Ab"]`, "a\nb", true},
		{`t.n["a\nb"]`, `a\nb`, false},
		{`t.n["a\\nb"]`, `a\nb`, true},
		{`t.n["\U0001F600"]`, "😀", true},
		{`*["\ud83d\ude00"]`, "😀", true},
		{`t.n["\u003ca\u0022"]`, `<a"`, true},
		{`t.n["$${a}"]`, "${a}", true},
		{`t.n["%{a*`, "%{a}", true},
		{`t.n["\u002a"]`, "*", true},
		{`t.n["\u002a"]`, "a", false},
	} {
		if !WellFormed(c.pattern) || Covers([]string{c.pattern}, printed(c.key)) != c.want {
			t.Errorf("%s covers %s: want %t; well formed: %t", c.pattern, printed(c.key), c.want, WellFormed(c.pattern))
		}
	}
}

func TestDeeplyNestedModules(t *testing.T) {
	address := strings.Repeat("module.m[0].", 200) + "t.n"
	if !Covers([]string{strings.Repeat("module.m.module.m[0].", 100) + "t.n"}, address) || Covers([]string{"*m*m*x"}, address) {
		t.Error("the wrong pattern covers it")
	}
}

func FuzzCovers(f *testing.F) {
	f.Add("*a**b", "aab")
	f.Add(`\u`, "e\u0308\"].x,\\${\x00")
	f.Fuzz(func(t *testing.T, p, key string) {
		WellFormed(p)
		Covers(Split(p), key)
		if !utf8.ValidString(p) || !utf8.ValidString(key) {
			return
		}
		address := printed(key)
		if !Covers([]string{address}, address) || !Covers([]string{"t.n"}, address) || !slices.Equal(Split(address+",a.b"), []string{address, "a.b"}) {
			t.Fatalf("%s is not one pattern that covers itself", address)
		}
		if isPlain := !strings.ContainsAny(key, ".[") && respell(p) == p && respell(key) == key; isPlain && Covers([]string{p}, key) != Glob(p, key) {
			t.Fatalf("Covers and Glob disagree on %q and %q", p, key)
		}
	})
}

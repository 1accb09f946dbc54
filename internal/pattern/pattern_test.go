package pattern

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for list, want := range map[string][]string{
		"":                              nil,
		" a.b ,\n c.* ,, ":              {"a.b", "c.*"},
		`a.b["x,y"],c.d`:                {`a.b["x,y"]`, "c.d"},
		`a.b["x\"],y"], c.d["\\"], e.f`: {`a.b["x\"],y"]`, `c.d["\\"]`, "e.f"},
		`*"x,y"*,c.d`:                   {`*"x,y"*`, "c.d"},
		`a.b["x*, c.*`:                  {`a.b["x*`, "c.*"},
		`a.b["x*, c.d["y*`:              {`a.b["x*`, `c.d["y*`},
	} {
		if got := Split(list); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", list, got, want)
		}
	}
}

func TestWellFormed(t *testing.T) {
	for want, patterns := range map[bool][]string{
		true: {"*", "a.b", "a.b-c[0]", "module.m", "a.b[*]", `a.b["x y, z"]`, `a.b["$${x}"]`, `a.b["é\n"]`, `a.b["x*`, `*["prod"]`},
		false: {
			"", "aws_db_instance", "a.", "a.b c.d", "a.*;c.*", "a.b,c.d", "a.b\nc.d",
			"a.b[0", "a.b[key]", "a.b['key']", `a.b["key]`, `a.*["key]`,
		},
	} {
		for _, p := range patterns {
			if WellFormed(p) != want {
				t.Errorf("WellFormed(%q) = %t", p, !want)
			}
		}
	}
}

func TestCovers(t *testing.T) {
	const nested = `module.a["x.y"].module.b[2].t.n["k"]`
	for _, c := range []struct {
		pattern, address string
		want             bool
	}{
		{"*", nested, true},
		{"t.n", "t.n", true},
		{"t.n", "t.n[0]", true},
		{"t.n", `t.n["a.b[c]"]`, true},
		{"t.n", "t.n2", false},
		{"t.n", "tXn", false},
		{"t.n", "module.a.t.n", false},
		{"t.*", "module.a.t.n", false},
		{"*t.n", nested, true},
		{"t.n*", "t.n2[0]", true},
		{"t.n[1]", "t.n[1]", true},
		{"t.n[1]", "t.n[10]", false},
		{"t.n[1]", "t.n1", false},
		{"t.n[*]", "t.n", false},
		{`t.n["a"]`, `t.n["a\"]"]`, false},
		{`t.n["a?"]`, `t.n["ab"]`, false},
		{"t.n*n", "t.n", false},
		{"module.a", nested, true},
		{"module.a", "module.ab.t.n", false},
		{"module.b", nested, false},
		{"module.a.*", nested, true},
		{`module.a["x.y"]`, nested, true},
		{`module.a["x"]`, nested, false},
		{"module.a.module.b.t.n", nested, true},
		{`module.a.module.b[2].t.n["k"]`, nested, true},
		{"module.a.module.b[1].t.n", nested, false},
		{"module.a.t.n", `module.a["\"].t.n"].t.other`, false},
		{"*.scratch", `t.n["a.scratch"]`, false},
	} {
		if got := Covers([]string{"other.thing", c.pattern}, c.address); got != c.want {
			t.Errorf("%s covers %s: got %t", c.pattern, c.address, got)
		}
	}
}

package address_test

import (
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/address"
)

func TestWhatIsNoAddress(t *testing.T) {
	for _, text := range []string{"", "web", "module", "a.b.c", "a[0].b", "a.b[eu]", "a.b[0][1]", "a.*", `a.b["${x}"]`, "data.a", "module.m.a", "a.b -destroy"} {
		if got, err := address.Parse(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
}

func TestContains(t *testing.T) {
	for _, test := range []struct {
		outer, inner string
		want         bool
	}{
		{"a.b", "a.b", true}, {"a.b", `a.b["k"]`, true}, {"a.b", "a.bc", false}, {"a.b", "module.m.a.b", false},
		{`a.b["*"]`, `a.b["k"]`, false}, {`a.b["0"]`, "a.b[0]", false}, {`a.b["k=\"v\" $${x}"]`, `a.b["k=\"v\" $${x}"]`, true},
		{"a.b[\"e\u0301\"]", "a.b[\"\u00e9\"]", true}, {"module.m", `module.m["x"].a.b`, true}, {"module.m[1]", "module.m[10].a.b", false},
	} {
		outer, err := address.Parse(test.outer)
		if err != nil || outer.Contains(test.inner) != test.want {
			t.Errorf("%s contains %s: want %t (%v)", test.outer, test.inner, test.want, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`module.m["a\"b"].data.t.n[0]`)
	f.Add(`t.n["$${x} %%{y}\n"]`)
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := address.Parse(text); err == nil && len(a.String()) < 4096 && (!a.Is(a.String()) || !a.Contains(a.String())) {
			t.Errorf("%q is written as %s, which is another address", text, a)
		}
	})
}

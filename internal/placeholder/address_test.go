package placeholder

import (
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/conninfo"
)

func withLabel(value string) Lookup {
	return Values{Host: value, Labels: map[string]string{"x": value}}.Lookup
}

func TestExpandAddress(t *testing.T) {
	// refused is what the error names. Without it, the value goes in as it is.
	for _, c := range []struct{ text, value, refused string }{
		{"{host}/a.tfstate", "team/app", ""},
		{"env={host}/a", "R&D 100% o'clock a..b me@x", ""},
		{"a{labels.x}", "", ""},
		{"{host}", "../prod", ".."},
		{"a/{host}/b", ".", "."},
		{"{host}", "a#b", "#"},

		{"https://x/{host}", "group%2Fapp@1&2", ""},
		{"https://x/{host}", "prod?", "?"},
		{"https://x/{host}", "%2e%2E%2fprod", ".."},
		{"https://x/{host}", "100%", "%"},
		{"https://x/a?name={host}", "a&name=prod", "&"},
		{"https://{host}.example/a", "other.example/", "/"},
		{"https://states.{host}/a", "x@other.example", "@"},
		{"https://{labels.x}/a", "git.example:8443/api/v4", ""},
		{"{labels.x}/a", "https://git.example/api", ""},
		{"{labels.x}/a", "https://git.example/#", "#"},
		{"{labels.x}", "postgres://db/a?sslmode=require", ""},

		{"postgres://{host}@db/a", "me@acme", ""},
		{"host=db dbname={host}", "a host=other", " "},
		{"host=db dbname='{host}'", "two words", ""},
		{"host=db dbname='{host}'", "a' host='other", "'"},
		{`{s3 = "https://x/{host}"}`, `", sts = "`, `\"`},
		{`{role_arn = "arn:{host}"}`, "${x}", "${"},
	} {
		got, err := ExpandAddress(c.text, withLabel(c.value))
		want := strings.NewReplacer("{host}", c.value, "{labels.x}", c.value).Replace(c.text)
		if c.refused == "" && (err != nil || got != want) || c.refused != "" && (err == nil || !strings.Contains(err.Error(), `has "`+c.refused+`"`)) {
			t.Errorf("%q in %s gave %q, %v", c.value, c.text, got, err)
		}
	}
}

func TestAnAddressThatCannotBeExpanded(t *testing.T) {
	for text, want := range map[string]string{
		"shop-{tenant}": "no tenant", "{hots}": "unknown placeholder", "{labels.y}": "no label",
		"dbname={labels.x} host=db": "is empty", strings.Repeat("{host}", 101): "100 placeholders",
	} {
		if _, err := ExpandAddress(text, withLabel("")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

// A value that is accepted changes nothing around its place.
func FuzzExpandAddress(f *testing.F) {
	for _, seed := range []string{"north", "a/b", "%2e", "a&b", "' x", "{hots}", `;""`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if typed, _, found := NearMiss(value); found && !strings.Contains(value, typed) {
			t.Fatalf("%q is not in %q", typed, value)
		}
		_, _ = ExpandAddress(value, withLabel(value))
		if text, err := ExpandAddress("https://{host}.example/a/{host}/b?name={host}&c=d", withLabel(value)); err == nil {
			u, err := url.Parse(text)
			if err == nil && (!strings.HasSuffix(u.Host, ".example") || u.User != nil || !strings.HasSuffix(u.Path, "/b") ||
				strings.Contains(u.Path, "/../") || len(u.Query()) != 2) {
				t.Fatalf("%q was accepted", text)
			}
		}
		if text, err := ExpandAddress("dbname={host} user='{host}' host=db", withLabel(value)); err == nil {
			if !maps.Equal(maps.Collect(conninfo.Pairs(text)), map[string]string{"dbname": value, "user": value, "host": "db"}) {
				t.Fatalf("%q was accepted", text)
			}
		}
	})
}

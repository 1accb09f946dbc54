package diff_test

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/manent-deployer/tfdeploy/internal/diff"
)

func seeded(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(t, seed.Value.Set("1"))
	}
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func base64Of(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// embeddings are what a module does to a string.
var embeddings = []func(string) string{
	func(s string) string { return s },
	func(s string) string { return "dsn=" + s + ";tls=on" },
	func(s string) string { return "#!/bin/sh\nlogin " + s + "\nstart\n" },
	func(s string) string { return `{"auth":{"token":` + asJSON(s) + `},"port":80}` },
	base64Of,
	url.QueryEscape,
}

// placings put a string into an attribute, as JSON.
var placings = []func(string) string{
	asJSON[string],
	func(s string) string { return `["first", ` + asJSON(s) + `]` },
	func(s string) string { return `[{"env": {"value": ` + asJSON(s) + `}}]` },
	func(s string) string { return `{` + asJSON(s) + `: true}` },
	func(s string) string { return asJSON(strings.Split(s, "\n")) },
}

// drawUse is one way for a module to use a value.
func drawUse(t *rapid.T) func(string) string {
	layers := rapid.SliceOfN(rapid.SampledFrom(embeddings), 0, 2).Draw(t, "embeddings")
	place := rapid.SampledFrom(placings).Draw(t, "placing")
	return func(s string) string {
		for _, embed := range layers {
			s = embed(s)
		}
		return place(s)
	}
}

func drawSecret(t *rapid.T, start string) string {
	return rapid.StringMatching(start+`[A-Z0-9]{8,12}([\n"<é ]`+start+`[A-Z0-9]{8,12}){0,2}`).Draw(t, start)
}

// TestNoSecretShows renders two plans that differ only in their secrets. If the diffs
// are the same, they say nothing of them in any encoding.
func TestNoSecretShows(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(rt *rapid.T) {
		use, elsewhere := drawUse(rt), drawUse(rt)
		fate := rapid.SampledFrom([]string{`null`, `"unrelated"`, `["first"]`}).Draw(rt, "what becomes of the copy")
		hasSecretVars := rapid.Bool().Draw(rt, "secret variables")
		shown := func(old, current string) string {
			copied := use(old)
			if hasSecretVars && fate == `null` {
				copied = elsewhere(old)
			}
			return render(t, fmt.Sprintf(`{"format_version": "1.2", "resource_changes": [
				{"address": "t.copy", "change": {"actions": ["update"], "before": {"a": %[3]s}, "after": {"a": %[5]s}}},
				{"address": "t.gone", "change": {"actions": ["delete"], "before": {"a": %[3]s}}},
				{"address": "t.new", "change": {"actions": ["create"], "after": {"a": %[4]s}}},
				{"address": "t.rotated", "change": {"actions": ["update"], "before": {"a": %[1]s}, "after": {"a": %[2]s}}}],
				"output_changes": {"o": {"actions": ["update"], "before": %[3]s, "after_unknown": true}}}`,
				use(old), use(current), copied, elsewhere(current), fate), diff.Options{HasSecretVars: hasSecretVars}, current)
		}
		old, current := drawSecret(rt, "OLD"), drawSecret(rt, "NEW")
		if one, other := shown(old, current), shown(strings.ToLower(old), strings.ToLower(current)); one != other {
			rt.Fatalf("the diff depends on the secrets:\n%s\n%s", one, other)
		}
	})
}

func TestAnOldSecretIsKnownOutsideItsAttribute(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(rt *rapid.T) {
		embed, elsewhere := rapid.SampledFrom(embeddings[:5]).Draw(rt, "embedding"), drawUse(rt)
		shown := func(old string) string {
			return render(t, updating(fmt.Sprintf(`"before": {"a": %s, "b": %s}, "after": {"a": %s}`,
				asJSON(embed(old)), elsewhere(old), asJSON(embed("new-horse-battery")))), diff.Options{}, "new-horse-battery")
		}
		old := drawSecret(rt, "OLD")
		if one, other := shown(old), shown(strings.ToLower(old)); one != other {
			rt.Fatalf("the diff depends on the old secret:\n%s\n%s", one, other)
		}
	})
}

// TestNoEditIsLost applies the diff of two texts to the old one.
func TestNoEditIsLost(t *testing.T) {
	seeded(t)
	step := regexp.MustCompile(`(?m)^ {10}([-+ ]) (?:# \((\d+) unchanged.*|(\w))$`)
	rapid.Check(t, func(rt *rapid.T) {
		size := rapid.SampledFrom([]int{2, 10, 400}).Draw(rt, "size")
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), size, 2*size)
		before, after := lines.Draw(rt, "before"), lines.Draw(rt, "after")
		shown := render(t, updating(`"before": {"a": `+asJSON(strings.Join(before, "\n"))+`}, "after": {"a": `+asJSON(strings.Join(after, "\n"))+`}`), diff.Options{})
		var made []string
		rest := before
		for _, s := range step.FindAllStringSubmatch(shown, -1) {
			n := 1
			_, _ = fmt.Sscan(s[2], &n)
			switch s[1] {
			case "+":
				made = append(made, s[3])
			case "-":
				rest = rest[1:]
			default:
				made, rest = append(made, rest[:n]...), rest[n:]
			}
		}
		if !slices.Equal(append(made, rest...), after) {
			rt.Fatalf("%q does not become %q by\n%s", before, after, shown)
		}
	})
}

func TestRedactKnowsBothValuesOfARotatedSecret(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(rt *rapid.T) {
		stored, quoted := rapid.SampledFrom(embeddings[:5]).Draw(rt, "stored"), rapid.SampledFrom(embeddings[:4]).Draw(rt, "quoted")
		old, current := drawSecret(rt, "OLD"), drawSecret(rt, "NEW")
		plan := `{"variables": {"v": {"value": ` + asJSON(current) + `}}, "configuration": {"root_module": {"variables": {"v": {"sensitive": true}}}}, ` +
			updating(`"before": {"a": ` + asJSON(stored(old)) + `}, "after": {"a": ` + asJSON(stored(current)) + `}`)[1:]
		got, err := diff.Redact(strings.NewReader(plan), "refused: "+quoted(old)+" "+quoted(current))
		if err != nil || !strings.HasPrefix(got, "refused: ") || strings.Contains(got, "OLD") || strings.Contains(got, "NEW") {
			rt.Fatal(got, err)
		}
	})
}

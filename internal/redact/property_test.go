package redact

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

func wrap(s string, width int) string {
	var lines []string
	for line := range slices.Chunk([]byte(s), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

func unquoted(s string) string { return s[1 : len(s)-1] }

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// Each encoder returns only what stands for its input, so none of that may be left.
var encoders = []func(string) string{
	func(s string) string { quoted, _ := json.Marshal(s); return unquoted(string(quoted)) },
	func(s string) string { return unquoted(string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes())) },
	func(s string) string { return unquoted(strconv.Quote(s)) },
	func(s string) string { return unquoted(strconv.QuoteToASCII(s)) },
	url.QueryEscape,
	url.PathEscape,
	func(s string) string { return url.User(s).String() },
	func(s string) string { return percentEscape.ReplaceAllStringFunc(url.QueryEscape(s), strings.ToLower) },
	encode64,
	func(s string) string { return encode64("u:" + s) },
	func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte("app:" + s + "@")) },
}

// checkHidden encodes secret by each of the chosen encoders in turn.
func checkHidden(t rapid.TB, secret string, choices []byte) {
	text := secret
	for _, choice := range choices {
		text = encoders[int(choice)%len(encoders)](text)
	}
	r := knowing(secret)
	got := r.Text("« " + text + " »")
	// Base64's padding, escaped again, says nothing of the secret.
	if !regexp.MustCompile(`^« \[redacted\](=|%(25)*3[Dd])* »$`).MatchString(got) || !r.Contains(text) {
		t.Fatalf("secret %q as %q: got %q, Contains = %t", secret, text, got, r.Contains(text))
	}
}

var randomSecrets = rapid.Custom(func(t *rapid.T) string {
	awkward := rapid.SampledFrom([]string{`"`, `\`, `\n`, "\n", " ", "${", "$${", "%{", "%41", "%", "+", "<", "&", "/", "=", "é", "😀", "\x01"})
	parts := rapid.SliceOfN(rapid.OneOf(awkward, rapid.StringMatching(`[a-zA-Z0-9]{1,9}`)), 0, 16).Draw(t, "parts")
	ends := rapid.StringMatching(`[!-~]{3}`)
	return ends.Draw(t, "start") + strings.Join(parts, "") + ends.Draw(t, "end")
})

func seeded(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoEncodingSurvives(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		secret := randomSecrets.Draw(t, "secret")
		inner := rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "inner encodings")
		for outer := range byte(len(encoders)) {
			checkHidden(t, secret, append(slices.Clone(inner), outer))
		}
	})
}

func TestNoWrappingSurvives(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		secret := randomSecrets.Draw(t, "secret")
		lineBreak := rapid.SampledFrom([]string{"\n", "\r\n", "\n    ", "\n│ "}).Draw(t, "line break")
		for _, text := range []string{
			strings.Join(strings.Fields(secret), "\n"), wrap(encode64(secret), 64), wrap(encode64("u:"+secret), 76),
		} {
			text = strings.ReplaceAll(text, "\n", lineBreak)
			if r := knowing(secret); r.Text(text) != Mask || !r.Contains(text) {
				t.Fatalf("secret %q as %q: got %q", secret, text, r.Text(text))
			}
		}
	})
}

func FuzzText(f *testing.F) {
	f.Add("zebra\"quartz\nmango<violet", "text \\u00e9 %41", []byte{0, 2, 0})
	f.Add("pg://app:a%40b${c}@db?key='x'", "│ YWJj\n│ ZA==", []byte{1, 4, 9})
	f.Add(`{"token":"k9x2"}`, `\ud83d\ude00 k9x2`, []byte{10})
	f.Fuzz(func(t *testing.T, secret, other string, choices []byte) {
		secret = strings.TrimSpace(secret)
		r := knowing(secret)
		if got := r.Text(other); got == other && r.Contains(other) {
			t.Fatalf("%q is withheld but not hidden", other)
		}
		if shorter(secret, shortLength) {
			return
		}
		if got := r.Text(other + secret + other); strings.Contains(strings.ReplaceAll(got, Mask, "\x00\x00"), secret) && !strings.Contains(secret, "\x00") {
			t.Fatalf("%q is left in %q", secret, got)
		}
		if utf8.ValidString(secret) && cty.NormalizeString(secret) == secret {
			checkHidden(t, secret, choices[:min(len(choices), 3)])
		}
	})
}

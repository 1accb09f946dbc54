package policy

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/manent-deployer/tfdeploy/internal/progress"
)

func TestNoCutLeavesAPartOfASecret(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	encodings := []func(string) string{
		func(s string) string { return s },
		func(s string) string { quoted, _ := json.Marshal(s); return string(quoted) },
		url.QueryEscape,
		encoded,
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Z0-9]{8,20}([\n "<][A-Z0-9]{8,20}){0,3}`).Draw(t, "secret")
		var secrets progress.Secrets
		secrets.Hide(secret)
		printed := rapid.SampledFrom(encodings).Draw(t, "encoding")(secret)
		fits := rapid.IntRange(0, len(printed)+2).Draw(t, "bytes before the cut")

		end := ending{stdout: new(output), stderr: new(output)}
		filler := strings.Repeat("...\n", longestOutput)[:longestOutput-fits]
		for _, part := range []string{filler, printed, "\n"} {
			_, _ = end.stdout.Write([]byte(part))
		}
		if shown := secrets.Message(end.said()); strings.ContainsAny(shown, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") || len(shown) > longestOutput+100 {
			t.Fatalf("%q is left of %q", shown[len(shown)-120:], printed)
		}
	})
}

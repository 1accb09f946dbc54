package module

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"pgregory.net/rapid"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestOverrideBackendComesLast(t *testing.T) {
	t.Parallel()
	for _, rival := range []string{"override.tf", "zzz_override.tofu", "~_override.tf", "é_override.tf", "z_tfdeploy_override.tofu"} {
		dir := testkit.Dir(t, files{rival: backend("s3")})
		for _, want := range []string{"local", "pg"} {
			must(t, OverrideBackend(dir, want))
			equal(t, []string{load(t, dir, true).Backend, load(t, dir, false).Backend}, []string{want, want})
		}
		entries, err := os.ReadDir(dir)
		must(t, err)
		equal(t, len(entries), 2)
	}
}

func TestBackendReachesTheEngine(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		const path = `{a} ${b} $${c} %{d} "e" \n é`
		settings, err := BackendSettings(map[string]string{"path": path}, nil)
		must(t, err)
		dir := testkit.Dir(t, files{"zz_override.tf": backend("http"), "settings.hcl": string(settings)})
		must(t, OverrideBackend(dir, "local"))
		run(t, e, dir, "init -backend-config=settings.hcl")
		var got struct {
			Backend struct {
				Type   string
				Config struct{ Path string }
			}
		}
		must(t, json.Unmarshal([]byte(read(t, dir, ".terraform/terraform.tfstate")), &got))
		equal(t, []string{got.Backend.Type, got.Backend.Config.Path}, []string{"local", path})
	})
}

func evaluate(t testing.TB, src []byte) cty.Value {
	t.Helper()
	body, err := parse(src, "test.hcl")
	must(t, err)
	attrs, _ := body.JustAttributes()
	values := map[string]cty.Value{}
	for name, attr := range attrs {
		values[name] = constant(attr.Expr)
	}
	return cty.ObjectVal(values)
}

func TestBackendSettings(t *testing.T) {
	t.Parallel()
	src, err := BackendSettings(map[string]string{
		"endpoints.s3": "a", "endpoints.for": "b", "x.y.my key": `["c"]`, "encrypt": "true", "password": "[1]",
		"role": `{arn = "d"} # why`, "open": "{host", "call": `[file("x")]`, "two": "[1]\nb = 2",
	}, func(key string) bool { return key == "password" })
	must(t, err)
	got, err := json.Marshal(ctyjson.SimpleJSONValue{Value: evaluate(t, src)})
	must(t, err)
	equal(t, string(got), `{"call":"[file(\"x\")]","encrypt":"true","endpoints":{"for":"b","s3":"a"},"open":"{host",`+
		`"password":"[1]","role":{"arn":"d"},"two":"[1]\nb = 2","x":{"y":{"my key":["c"]}}}`)

	for want, settings := range map[string]map[string]string{
		`"a" and "a.b.c" conflict`: {"a": "", "a-b": "", "a.b.c": ""},
		`"a..b" is not the name`:   {"a..b": ""},
		`"a = 1" is not the name`:  {"a = 1": ""},
		"UTF-8":                    {"a": "\xff"},
	} {
		_, err := BackendSettings(settings, nil)
		wantError(t, err, want)
	}
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	piece := rapid.OneOf(rapid.SampledFrom([]string{"$", "%", "{", "}", `\`, `"`, "\n", "\r", "~", "u0024"}), rapid.StringN(0, 2, -1))
	texts := rapid.SliceOf(piece)
	for seed := range 500 {
		want := strings.Join(texts.Example(seed), "")
		src, err := BackendSettings(map[string]string{"a": want}, func(string) bool { return true })
		must(t, err)
		if got := evaluate(t, src).GetAttr("a"); !got.RawEquals(cty.StringVal(want)) {
			t.Fatalf("%q came back as %#v", want, got)
		}
	}
}

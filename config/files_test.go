package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	return filepath.Join(testkit.Dir(t, testkit.Files{"f.yml": content}), "f.yml")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const typed = "params:\n  a: 1.10\n  b: NO\n  c: 007\n  d: \"é😀\"\n  e: 2001-01-01\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)
	must(t, err)
	want := map[string]string{"a": "1.10", "b": "NO", "c": "007", "d": "é😀", "e": "2001-01-01"}
	for name, content := range map[string]string{
		"plain":            typed,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(typed, "\n", "\r\n"),
		"UTF-16":           utf16,
		"document markers": "---\n" + typed + "---\n# the end\n",
		"empty sections":   "secrets:\nrollout: ~\n" + typed,
		"JSON":             "\ufeff{\n\t\"params\": {\"a\": 1.10, \"b\": \"NO\", \"c\": \"007\", \"d\": \"\\u00e9\\ud83d\\ude00\", \"e\": \"2001-01-01\"}}",
		"anchors and merges": `targets: [{host: &c 007, labels: &first {a: 1.10, b: old}, vars: &second {a: old, e: 2001-01-01}}]
params: {b: NO, <<: [*first, *second], c: *c, d: é😀}`,
	} {
		var wrong mistakes
		got, _ := wrong.readEnvironment(fileWith(t, content))
		if diff := cmp.Diff(want, got.Params); diff != "" || wrong.List != nil {
			t.Errorf("%s: %v %s", name, wrong, diff)
		}
	}
}

func TestMistakesInFilesNameTheirLine(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"params:\n  a: 1\n  a: 2":                 `f.yml:3: the key "a" is repeated; it is first on line 2`,
		"{\n\"params\": {},\n\"params\": {}}":     `f.yml:3: the key "params" is repeated`,
		"targets:\n- host: a\n  lables: {}":       `f.yml:3: unknown key "targets[0].lables"; did you mean "labels"?`,
		"params:\n  var.a:":                       "f.yml:2: params.var.a has no value",
		"params:\n  var.a: null":                  "f.yml:2: params.var.a has no value",
		"params:\n  var.a: [1, 2]":                "f.yml:2: params.var.a must be a single value",
		"params:\n  workspace: {host}":            `as in "{host}"`,
		"params:\n  var.a: !vault abc":            "f.yml:2: params.var.a has the tag !vault",
		"params: {}\n---\nparams: {}":             "f.yml:2: a second document",
		"targets: {host: a}":                      "f.yml:1: targets must be a list",
		"targets:\n-\n- host: a":                  "f.yml:2: targets[0] has no value",
		"targets: [{host: a, port: 2.5}]":         "must be a whole number",
		"rollout: {waves: [{name: a, bake: 30}]}": "is not a duration",
		"- a":                                          "f.yml:1: the file must be a mapping",
		"params:\n\ta: 1":                              "line 2 is indented with a tab",
		"```yaml\nparams: {}\n```":                     "line 1 is a Markdown fence",
		"plugin:\u00a0terraform\nparams: {}":           "line 1 has a no-break space",
		"params:\n  a: caf\xe9":                        "f.yml:2: this is not UTF-8",
		"params: &p {<<: *p}":                          "merges itself",
		"params: {<<: text}":                           "<< takes a mapping",
		"plugin: ssh":                                  `plugin is "ssh"`,
		"params: {[a]: b}":                             "a key must be text",
		"params: {protect: a.b, c.d}":                  "params.c.d has no value",
		"params:\n  workspace: {application}-{host}\n": "quote a value",
	} {
		var wrong mistakes
		wrong.readEnvironment(fileWith(t, content))
		if len(wrong.List) != 1 || !strings.Contains(wrong.List[0], want) {
			t.Errorf("%q gives %q, want one with %q", content, wrong, want)
		}
	}
}

func TestMergesOfMergesStayCheap(t *testing.T) {
	t.Parallel()
	content := "targets:\n- labels: &l0 {a: b}\n"
	for i := range 100 {
		content += fmt.Sprintf("- labels: &l%d {<<: [*l%d, *l%[2]d]}\n", i+1, i)
	}
	var wrong mistakes
	if got, _ := wrong.readEnvironment(fileWith(t, content)); wrong.List != nil || got.Targets[100].Labels["a"] != "b" {
		t.Errorf("got %v and %v", got.Targets[100], wrong)
	}
}

func TestConfig(t *testing.T) {
	t.Parallel()
	const settings = "{version: 1.10.0, concurrency: 010, schema_cache: yes, cache_limit: 2GiB, grace_period: 90s"
	for _, content := range []string{
		settings + "}",
		"listen: :80\nversion: 2\nplugins:\n  external: [a]\n  terraform: " + settings + ", external: true, command: [a]}",
	} {
		var wrong mistakes
		c := readConfig(fileWith(t, content), &wrong)
		c.machine(&wrong)
		must(t, wrong.err())
		if got := fmt.Sprint(c.Version, " ", *c.Concurrency, c.SchemaCache, *c.CacheLimit, *c.GracePeriod); got != "1.10.0 10 true 2147483648 1m30s" {
			t.Errorf("%q gives %s", content, got)
		}
	}
	for content, want := range map[string]string{
		"plugins: {terraform: {binray: tofu}}":  `unknown key "plugins.terraform.binray"`,
		"binary: tofu\nplugins: {ssh: {}}":      "plugins has no terraform",
		"cache_limit: 1,5GB":                    "a size above zero",
		"schema_cache: maybe":                   "true or false",
		"schema_cache: 'null'":                  "true or false",
		"plan_expiry: 0s":                       "plan_expiry",
		"provider_mirror: http://mirror.test":   "https",
		"engine_mirror: https://mirror.test":    "without version",
		"artifact_credentials: [{prefix: foo}]": "artifact_credentials",
	} {
		var wrong mistakes
		_, err := ReadMachine(fileWith(t, content))
		wrong.include(err)
		if len(wrong.List) == 0 || !strings.Contains(wrong.List[0], want) {
			t.Errorf("%q gives %q and %v, want %q", content, wrong, err, want)
		}
	}
}

func TestPathsAreRelativeToTheirFile(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, testkit.Files{
		"app/deploy.yml": "artifact: {source: ../dist/a.tgz}",
		"ops/env.yml":    `secrets: [{name: a, ref: "file:a.txt"}, {name: b, ref: "env:B"}]`,
	})
	r, _ := Load(Files{Descriptor: filepath.Join(dir, "app/deploy.yml"), Environment: filepath.Join(dir, "ops/env.yml")})
	want := []string{filepath.Join(dir, "dist/a.tgz"), "file:" + filepath.Join(dir, "ops/a.txt"), "env:B", "https://x.test/a"}
	if diff := cmp.Diff(want, []string{r.Request.Artifact.Source, r.Secrets["a"], r.Secrets["b"], locate(dir, "https://x.test/a")}); diff != "" {
		t.Error(diff)
	}
}

func TestManualNamesEveryConfigKey(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/cli.md")
	must(t, err)
	for key := range fieldsOf(reflect.TypeFor[config]()) {
		if !strings.Contains(string(manual), "| `"+key+"`") {
			t.Errorf("docs/cli.md has no row for %s", key)
		}
	}
}

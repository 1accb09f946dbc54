package config

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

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
		if diff := cmp.Diff(want, got.Params.flat); diff != "" || wrong.List != nil {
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
		"params:\n  env.A: [1, 2]":                "f.yml:2: params.env.A must be a single value",
		"params:\n  workspace: {host}":            `as in "{host}"`,
		"params:\n  var.a: !vault abc":            "f.yml:2: params.var.a has a tag",
		"params: {}\n---\nparams: {}":             "f.yml:2: a second document",
		"targets: {host: a}":                      "f.yml:1: targets must be a list",
		"targets:\n-\n- host: a":                  "f.yml:2: targets[0] has no value",
		"targets: [{host: a, port: 2.5}]":         "must be a whole number",
		"rollout: {waves: [{name: a, bake: 30}]}": "is not a duration",
		"- a":                                          "f.yml:1: the file must be a mapping",
		"params:\n\ta: 1":                              "f.yml:2:1: not valid YAML",
		"```yaml\nparams: {}\n```":                     "f.yml:1:1: not valid YAML",
		"plugin:\u00a0terraform\nparams: {}":           "plain spaces",
		"params:\n  a: caf\xe9":                        "f.yml: line 2 is not UTF-8",
		"params: &p {<<: *p}":                          "contains itself",
		"params: {<<: text}":                           "<< takes a mapping",
		"params:\n  a: 'open\n  b: c\n":                "from line 2",
		"p\x00a\x00":                                   "save the file as UTF-8",
		"targets: [{host: a, modules: b}]":             `unknown key "targets[0].modules"`,
		"plugin: ssh":                                  `plugin is "ssh"`,
		"params: {[a]: b}":                             "a key must be text",
		"params: {protect: a.b, c.d}":                  "f.yml:1: the key in column 24 has no value",
		"params:\n  workspace: {application}-{host}\n": "quote a value",
	} {
		var wrong mistakes
		wrong.readEnvironment(fileWith(t, content))
		wantMistake(t, content, wrong.err(), want)
	}
}

// The files share types with other packages, which may add a field of a new kind.
func TestEveryKeyHasATypeThatCanBeRead(t *testing.T) {
	t.Parallel()
	var check func(name string, of reflect.Type)
	check = func(name string, of reflect.Type) {
		switch reflect.New(of).Interface().(type) {
		case encoding.TextUnmarshaler, *time.Duration, *int, *float64, *bool:
			return
		}
		switch of.Kind() {
		case reflect.String:
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(name, of.Elem())
		case reflect.Struct:
			for key, index := range fieldsOf(of) {
				check(below(name, key), of.FieldByIndex(index).Type)
			}
		default:
			t.Errorf("setScalar cannot read %s, a %s", name, of)
		}
	}
	check("deploy.yml", reflect.TypeFor[descriptor]())
	check("env.yml", reflect.TypeFor[environment]())
	check("config.yml", reflect.TypeFor[settings]())
}

func FuzzDocument(f *testing.F) {
	for _, seed := range []string{
		shopDescriptor,
		"targets: [{host: &h a, labels: &l {a: b}}, {<<: [*l], vars: *l}]\nrollout: {waves: [{bake: 1s}], maxUnavailable: 2}",
		"params: &p {<<: *p, ? [a] : !!int b}\n---\n",
		`{"plugins": {"terraform": {"cache_limit": "1GB", "artifact_credentials": [{"prefix": "\ud83d\ude00"}]}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		root, err := parseDocument("f.yml", text)
		var wrong mistakes
		if wrong.include(err); err == nil {
			d := &decoder{"f.yml", &wrong}
			into(new(descriptor))(d, root)
			into(new(environment))(d, root)
			var s settings
			d.settings(root, &s)
			s.machine("f.yml", ".", &wrong)
		}
		for _, mistake := range wrong.List {
			if !strings.HasPrefix(mistake, "f.yml:") && !wrong.Full() {
				t.Errorf("%q does not name the file", mistake)
			}
		}
	})
}

func FuzzJSONMeansWhatItDoesElsewhere(f *testing.F) {
	f.Add("{\"<<\": \"\\ud83d\\ude00\\/\\u0000\", \"~\"\r\n:\t\"a\u2028 b\u0085\x7f\ufeff\"}")
	f.Add("\t\n\t{\"\":\"null\",\n\"" + strings.Repeat("k", 2000) + "\":\"\\\\ud83d\"}\n\t")
	f.Fuzz(func(t *testing.T, text string) {
		var want, got map[string]string
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) {
			return
		}
		root, err := parseDocument("f.json", []byte(text))
		must(t, err)
		var wrong mistakes // such as a repeated key or null, which encoding/json lets pass
		if into(&got)(&decoder{"f.json", &wrong}, root); wrong.List == nil && !cmp.Equal(want, got) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

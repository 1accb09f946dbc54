package module

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func nest(opening, middle, closing string, levels int) string {
	return strings.Repeat(opening, levels) + middle + strings.Repeat(closing, levels)
}

// deepExpressions are the ways to nest, each repeated n times.
func deepExpressions(n int) map[string]string {
	return map[string]string{
		"parentheses":          nest("(", "1", ")", n),
		"objects":              nest("{a=", "1", "}", n),
		"calls":                nest("f(", "1", ")", n),
		"negations":            nest("!", "true", "", n),
		"minus signs":          nest("- ", "1", "", n),
		"conditionals":         nest("a ? 1 : ", "1", "", n),
		"a sum":                nest("1 + ", "1", "", n),
		"a sum over lines":     "(" + nest("1 + # why\n", "1", "", n) + ")",
		"a sum in a for":       "{ /**/\nfor a in b : a => " + nest("1 +\n", "1", "", n) + "}",
		"sums of sums":         nest("(", "1", strings.Repeat("+1", 10)+")", n/10),
		"comparisons":          nest("a == ", "a", "", n),
		"indexes":              nest("", "a", "[b]", n),
		"splats":               nest("", "a", "[*]", n),
		"attribute splats":     nest("", "a", ".*[0]", n),
		"interpolations":       nest(`"${`, "1", `}"`, n),
		"heredocs":             nest("<<E\n${", "1", "}\nE\n", n),
		"if directives":        `"` + nest("%{if a}", "", "%{endif}", n) + `"`,
		"for directives":       `"` + nest("%{~ /**/ for a in b}", "", "%{endfor}", n) + `"`,
		"for expressions":      nest("[for a, b in c : ", "1", "]", n),
		"after a quoted quote": `["\"$${", ` + nest("!", "true", "", n) + "]",
	}
}

func surveyFiles(t *testing.T, tree files) (*Usage, error) {
	dir := testkit.Dir(t, tree)
	return Survey(dir, filepath.Join(dir, ".terraform", "modules"), true)
}

func TestDepthIsLimited(t *testing.T) {
	t.Parallel()
	for name, deep := range deepExpressions(deepest + 1) {
		t.Run(name, func(t *testing.T) {
			for file, content := range map[string]string{
				"a.tf":             "locals {\n a = " + deep + "\n}",
				"a.tofu.json":      fmt.Sprintf(`{"locals": {"a": %q}}`, "${"+deep+"}"),
				"b.tf.json":        fmt.Sprintf(`{"locals": {"a": {"\u0024\u007b%s: 1}}}`, fmt.Sprintf("%q", deep+"}")[1:]),
				"terraform.tfvars": "a = " + deep,
			} {
				_, err := Load(testkit.Dir(t, files{file: content}), true)
				wantError(t, err, file+":", "limit of 1,000 levels")
			}
			_, err := readLocks(t, "a = "+deep)
			wantError(t, err, LockFile, "limit of 1,000 levels")
			_, err = BackendSettings(map[string]string{"a": "[" + deep + "]"}, nil)
			wantError(t, err, `setting "a"`, "limit of 1,000 levels")
			err = WriteVariables(t.TempDir(), map[string]string{"v": deep}, map[string]Variable{"v": {}})
			wantError(t, err, `variable "v"`, "limit of 1,000 levels")
			equal(t, ParseEncryption("a = "+deep), Encryption{true, true, true})
		})
	}
}

func TestWhatIsOnlyLongIsRead(t *testing.T) {
	t.Parallel()
	const many = 2 * deepest
	var attributes strings.Builder
	for i := range many {
		fmt.Fprintf(&attributes, "a%d = -1 // why\n", i)
	}
	expressions := deepExpressions(deepest / 4)
	expressions["a list"] = "[" + strings.Repeat("-1, [a],", many) + "]"
	expressions["an object"] = "f({\n" + attributes.String() + "})"
	expressions["a traversal"] = nest("", "a", ".b", many)
	expressions["directives in a row"] = `"` + strings.Repeat("%{if a}${b}%{endif}", many) + `"`
	expressions["brackets in text"] = fmt.Sprintf("[/* \xe9%[1]s */ \"%[1]s\", <<E\n%[1]s\nE\n]", strings.Repeat("[!", many))
	for name, expr := range expressions {
		if _, err := surveyFiles(t, files{"a.tf": "locals {\n a = " + expr + "\n}"}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSizeIsLimited(t *testing.T) {
	t.Parallel()
	dense := func(tokens int) string { return "[" + strings.Repeat("1,", tokens/2) + "1]" }
	const tooManyTokens = "limit of 500,000 tokens"
	for _, test := range []struct{ file, content, want string }{
		{"big.tf", "# " + strings.Repeat("a", 16<<20), "limit of 16 MiB"},
		{"dense.tf", "a = " + dense(500_000), tooManyTokens},
		{"dense.tf.json", dense(500_000), tooManyTokens},
		{"template.tf.json", `{"a": "${` + dense(500_000) + `}"}`, tooManyTokens},
		{"a.auto.tfvars.json", dense(500_000), tooManyTokens},
		{"lines.tf", "a = <<E\n" + strings.Repeat("\n", 100_000) + "E\n", tooManyTokens},
		{"signs.tf", `a = "` + strings.Repeat("$ ", 100_000) + `"`, tooManyTokens},
		{"escapes.tf", `a = "` + strings.Repeat(`\q`, 500_000) + `"`, tooManyTokens},
		{"blocks.tf", nest("a {\n", "", "}\n", 1001), "limit of 1,000 levels"},
		{"arrays.tf.json", nest("[", "", "]", 1001), "limit of 1,000 levels"},
		{"exponent.tf", "a = {1e999999999 = 1}", "limit of 1,000 characters"},
		{"exponent.tf.json", `{"a": -1E-999999999}`, "limit of 1,000 characters"},
		{"digits.tf", "a = " + strings.Repeat("1", 1001), "limit of 1,000 characters"},
		{"comments.tf", "a = 1\n" + strings.Repeat("/* ", 1<<20), "comments.tf:2: "},
		{"hidden.tf.json", "[\"\u0600\", \"," + strings.Repeat("[", 1<<20) + `"]`, `write it as a \u escape`},
	} {
		_, err := Load(testkit.Dir(t, files{test.file: test.content}), true)
		wantError(t, err, test.file+":", test.want)
		if _, ok := errors.AsType[*SyntaxError](err); !ok {
			t.Errorf("%s: got a %T", test.file, err)
		}
	}
}

func TestTotalsAreLimited(t *testing.T) {
	t.Parallel()
	wide := files{}
	for i := range 5 {
		wide[fmt.Sprint(i, ".tf")] = strings.Repeat("\n", 450_000)
	}
	_, err := surveyFiles(t, wide)
	wantError(t, err, "4.tf: ", "limit of 2,000,000 tokens")

	// Numbers with long exponents reach the total in few bytes.
	heavy, records := files{"main.tf": ""}, []string(nil)
	for i := range 30 {
		for j := range 4 {
			heavy[fmt.Sprintf("m%02d/%d.tf", i, j)] = strings.Repeat("1e990 ", 7000)
		}
		records = append(records, fmt.Sprintf(`{"Key": "m%02d", "Dir": "m%02[1]d"}`, i))
	}
	const manifest = ".terraform/modules/" + manifestFile
	_, err = surveyFiles(t, heavy.With(manifest, `{"Modules": [`+strings.Join(records, ",")+"]}"))
	wantError(t, err, `"m28"`, "limit of 50,000,000 tokens")

	_, err = surveyFiles(t, files{manifest: `{"Modules": [` + strings.Repeat("{},", mostModules) + "{}]}"})
	wantError(t, err, manifestFile, "limit of 10,000 modules")

	_, err = surveyFiles(t, files{"main.tf": `module "a" { source = "./" }`})
	wantError(t, err, "main.tf:1: ", "limit of 100 levels")

	doubling := files{}
	for i := range 14 {
		doubling[strings.Repeat("d/", i)+"main.tf"] = "module \"a\" { source = \"./d\" }\nmodule \"b\" { source = \"./d\" }"
	}
	_, err = surveyFiles(t, doubling.With(strings.Repeat("d/", 14)+"main.tf", ""))
	wantError(t, err, "main.tf:", "limit of 10,000 modules")
}

func TestOtherTextsAreLimited(t *testing.T) {
	t.Parallel()
	_, _, err := ReadVersionFiles(testkit.Dir(t, files{".terraform-version": strings.Repeat("1", 5000)}), ".")
	wantError(t, err, ".terraform-version", "limit of 4.0 KiB")
	_, err = BackendSettings(map[string]string{strings.Repeat("a.", 1000) + "a": ""}, nil)
	wantError(t, err, "limit of 1,000 characters")
	_, err = BackendSettings(map[string]string{"a": strings.Repeat("a", 1<<20+1)}, nil)
	wantError(t, err, `"a"`, "limit of 1.0 MiB")
	err = WriteVariables(t.TempDir(), map[string]string{"v": strings.Repeat("a", 16<<20+1)}, map[string]Variable{"v": {Literal: true}})
	wantError(t, err, `"v"`, "limit of 16 MiB")

	dir := t.TempDir()
	must(t, os.Symlink(os.DevNull, filepath.Join(dir, "device.tf")))
	_, err = Load(dir, true)
	wantError(t, err, "device.tf", "not a regular file")
}

func TestDenseVariableOfOneMebibyteIsWritten(t *testing.T) {
	t.Parallel()
	dir, value, declared := t.TempDir(), "["+strings.Repeat("1,", 1<<19)+"]", map[string]Variable{"v": {}}
	must(t, WriteVariables(dir, map[string]string{"v": value}, declared))
	equal(t, strings.Contains(read(t, dir, VariablesFile), value), true)
	load(t, dir, true)
	for _, escape := range []string{")\nw = (1", " /*", ` + "`, " + <<E\n"} {
		wantError(t, WriteVariables(dir, map[string]string{"v": value + escape}, declared), "not closed")
	}
}

// Evaluating any of these would take terabytes.
func TestConstantsAreNotComputed(t *testing.T) {
	t.Parallel()
	for _, bomb := range []string{
		nest("[for a in [1,2,3,4,5,6,7,8,9] : ", "a", "]", 20),
		`"` + nest("%{for a in [1,2,3,4,5,6,7,8,9]}", "x", "%{endfor}", 20) + `"`,
		nest("[[1],[1],[1],[1]][*][", "0", "][0]", 30),
		`{(-"1e999999999") = 1}`,
		`{("1e999999999" * 1) = 1}`,
	} {
		dir := testkit.Dir(t, files{
			"a.tf": strings.ReplaceAll(`terraform { required_version = BOMB }
				variable "v" {
				  sensitive = true
				  ephemeral = BOMB
				  default   = BOMB
				}
				resource "local_file" "a" {
				  filename = BOMB
				  provider = BOMB
				}`, "BOMB", bomb),
			"b.tf.json":        fmt.Sprintf(`{"module": {"m": {"source": "./m", "version": %q}}}`, "${"+bomb+"}"),
			"m/main.tf":        "",
			"terraform.tfvars": "v = " + bomb,
		})
		equal(t, len(SensitiveValues(dir, load(t, dir, true))) < 2, true)
		equal(t, survey(t, dir, true).DynamicCalls, true)
		must(t, WriteVariables(dir, map[string]string{"v": bomb}, map[string]Variable{"v": {}}))
		document, _ := Variable{}.Structure(bomb)
		equal(t, len(document) < len(bomb), true)
	}
}

func FuzzModule(f *testing.F) {
	f.Add("variable \"v\" {\n sensitive = true\n default = {a = \"b\"}\n}\nmodule \"m\" {\n source = \"x/y/z\"\n version = var.v.a\n providers = {a = a.b}\n}",
		`{"terraform": {"backend": {"s3": {"key": "${var.v}"}}, "required_version": "1"}, "resource": {"local_file": {"a": {"filename": "${path.cwd}"}}}}`)
	f.Add("provider \"a.io/b/c\" {\n version = \"1.0.0\"\n hashes = [\"h1:a\"]\n}\nv = [\"a\"]", `{"Modules": [{"Key": "m", "Dir": "m"}], "v": "a"}`)
	f.Fuzz(func(t *testing.T, native, json string) {
		dir := testkit.Dir(t, files{
			"a.tf": native, "a.auto.tfvars": native, LockFile: native, "b_override.tf.json": json, "b.auto.tfvars.json": json, "m/a.tf": "",
			"modules/" + manifestFile: `{"Modules": [{"Key": "m", "Source": "r.example/x/y/z", "Version": "1.0.0", "Dir": "m"}]}`,
			"other/" + manifestFile:   json,
		})
		module, loadErr := Load(dir, true)
		if loadErr == nil {
			_ = module.CheckVersion("OpenTofu", "1.11.0")
			SensitiveValues(dir, module)
		} else if _, ok := errors.AsType[*SyntaxError](loadErr); !ok {
			t.Errorf("Load: %v", loadErr)
		}
		if _, err := SurveyWith(dir, filepath.Join(dir, "modules"), true, map[string]string{"w": json}); err == nil && loadErr != nil {
			t.Errorf("Survey accepts what Load refuses: %v", loadErr)
		}
		_, _ = readManifest(filepath.Join(dir, "other"))
		_, _ = ReadLocks(filepath.Join(dir, LockFile))
		_, _ = YieldTFVars(dir, []string{"v"})
		ParseEncryption(native)
		ParseEncryption(json)
	})
}

// FuzzValue checks that no value reaches past its own attribute.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{a = [1, "b"]} # c`, "<<E\na\nE\n", "[1])\nb = (2", "\ufeff[]", "git::https://a:b@c.example/d//e?ref=v1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		Variable{}.Structure(value)
		source := parseSource(value)
		source.isPinned()
		if src, err := BackendSettings(map[string]string{"a": value, "z": "last"}, nil); err == nil && len(value) < 1000 {
			settings := evaluate(t, src)
			equal(t, settings.LengthInt(), 2)
			equal(t, asString(settings.GetAttr("z")), "last")
		}
	})
}

// BenchmarkLoad reads files that are just within the limits.
func BenchmarkLoad(b *testing.B) {
	resource := "resource \"a_b\" \"c\" {\n  name = \"a-${var.name}\" # why\n  tags = merge(local.tags, { Role = \"web\" })\n}\n"
	for name, tree := range map[string]files{
		"resources": {"a.tf": strings.Repeat(resource, 10_000)},
		"numbers":   {"a.tf": "variable \"v\" {\n sensitive = true\n default = [" + strings.Repeat("1,", 249_000) + "]\n}"},
		"json":      {"a.tf.json": `{"locals": {"a": [` + strings.Repeat("1,", 249_000) + "1]}}"},
		"heredoc":   {"a.tf": "a = <<E\n" + strings.Repeat(strings.Repeat("a", 63)+"\n", 1<<14) + "E\n"},
		"errors":    {"a.tf": strings.Repeat("a\n", 249_000)},
		"escapes":   {"a.tf": `a = "` + strings.Repeat(`\q`, 499_000) + `"`},
		"string":    {"a.tf": `a = "` + strings.Repeat("a", 15<<20) + `"`},
	} {
		b.Run(name, func(b *testing.B) {
			dir := testkit.Dir(b, tree)
			for b.Loop() {
				if m, err := Load(dir, true); err == nil {
					SensitiveValues(dir, m)
					_, err = Survey(dir, filepath.Join(dir, "none"), true)
					must(b, err)
				}
			}
		})
	}
}

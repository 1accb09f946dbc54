package module

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// declare is a module with variables of the given types, and one output of them all.
func declare(types map[string]string) string {
	var variables, all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if types[name] == "" {
			fmt.Fprintf(&variables, "variable %q {}\n", name)
		} else {
			fmt.Fprintf(&variables, "variable %q { type = %s }\n", name, types[name])
		}
		fmt.Fprintf(&all, "var.%s,", name)
	}
	return fmt.Sprintf("%soutput \"all\" { value = jsonencode([%s]) }", &variables, &all)
}

func valuesSeen(t *testing.T, e testkit.Engine, dir string, env ...string) string {
	t.Helper()
	run(t, e, dir, "apply -auto-approve", env...)
	return run(t, e, dir, "output -raw all", env...)
}

func TestYieldTFVars(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		const shared = "\ufeffa = <<-EOT\r\n  old\r\n  EOT\r\nb = <<EOT\r\na = $${kept}\r\nEOT\r\nc = (\r\n[1]\r\n) # why\r\nd = 12345678901234567890.5"
		dir := testkit.Dir(t, files{
			"main.tf":            declare(map[string]string{"a": "", "b": "", "c": "", "d": "", "e": "", "f": ""}),
			"shared.tfvars":      shared,
			"x.auto.tfvars.json": `{"//": "é", "\u0061": "old", "e": {"n": 9007199254740993, "é": "${x}"}, "f": "é\"\\"}`,
			"y.auto.tfvars":      "c = true ? {\n} : null",
		})
		must(t, os.Symlink("shared.tfvars", filepath.Join(dir, "terraform.tfvars")))
		yields, err := YieldTFVars(dir, []string{"c", "a", "a", "absent"})
		must(t, err)
		equal(t, yields, []Yield{{"terraform.tfvars", "a"}, {"terraform.tfvars", "c"}, {"x.auto.tfvars.json", "a"}, {"y.auto.tfvars", "c"}})
		equal(t, read(t, dir, "shared.tfvars"), shared)
		equal(t, valuesSeen(t, e, dir, "TF_VAR_a=A", "TF_VAR_c=C"),
			`["A","a = ${kept}\r\n","C",12345678901234567890.5,{"n":9007199254740993,"é":"${x}"},"é\"\\"]`)
	})
}

func TestUnloadedTFVars(t *testing.T) {
	t.Parallel()
	tree := files{"empty.tfvars": ""}
	for _, name := range strings.Fields(`terraform.tfvars terraform.tfvars.json a.auto.tfvars a.auto.tfvars.json
		auto.tfvars prod.tfvars prod.tfvars.json ._prod.tfvars prod.tfvars.example envs/dev.tfvars dir.tfvars/a`) {
		tree[name] = "{}"
	}
	equal(t, UnloadedTFVars(testkit.Dir(t, tree)), []string{"auto.tfvars", "prod.tfvars", "prod.tfvars.json"})
}

func TestSensitiveValues(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, files{
		"a.tf": `variable "plain" { default = "no" }
			variable "marked" { default = { key = ["default", 1, "", null, true ? "either" : "or"] } }`,
		"b.tf.json":          `{"variable": {"json": {"sensitive": true, "default": {"key": "${as typed}"}}}}`,
		"override.tf":        `variable "marked" { sensitive = true }`,
		"terraform.tfvars":   "plain = \"no\"\nmarked = <<-E\n  two\n  lines\n  E\njson = \"5$ \\\"$${a}\"",
		"a.auto.tfvars.json": `{"json": ["auto"], "undeclared": "no"}`,
		"unloaded.tfvars":    `json = "no"`,
	})
	equal(t, SensitiveValues(dir, load(t, dir, true)), []string{"${as typed}", `5$ "${a}`, "auto", "default", "either", "or", "two\nlines\n"})
}

func TestStructure(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{`{a = ["b", -1]}`: `{"a":["b",-1]}`, `true ? ["a"] : []`: `["a"]`, "[a]": "", "[": ""} {
		got, ok := Variable{}.Structure(value)
		equal(t, got, want)
		equal(t, ok, want != "")
	}
}

func TestYieldTFVarsRefusesBrokenFiles(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"terraform.tfvars": "a = 1\na = 2", "a.auto.tfvars.json": "{\"a\": 1,\n\"a\": 2}"} {
		_, err := YieldTFVars(testkit.Dir(t, files{name: content}), []string{"a"})
		wantError(t, err, name+":2: ")
	}
}

func TestWriteVariablesMatchesTheEnvironment(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		types, values, env := map[string]string{}, map[string]string{"undeclared": "["}, []string(nil)
		for i, test := range [][2]string{
			{"", `["text"]`},
			{"string", "${a} $${b} %{c} 100% \\n \"q\"\r\n\t\b è e\u0301 😀"},
			{"string", ""},
			{"number", "12345678901234567890.25"},
			{"bool", "true"},
			{"any", "{\"for\" = 1e3\n b = null} // why"},
			{"any", "1 +\n2"},
			{"any", "<<EOT\n  a\nEOT\n"},
			{"list(string)", `["a", "$${b}", 3]`},
			{"map(any)", `{"a": {"b": 9007199254740993}}`},
			{`object({a = optional(string, "x")})`, "{}"},
		} {
			name := fmt.Sprint("v", i)
			types[name], values[name], env = test[0], test[1], append(env, "TF_VAR_"+name+"="+test[1])
		}
		tree := files{"main.tf": declare(types)}
		dir := testkit.Dir(t, tree)
		must(t, WriteVariables(dir, values, load(t, dir, e.Name == "tofu").Variables))
		equal(t, valuesSeen(t, e, dir), valuesSeen(t, e, testkit.Dir(t, tree), env...))
	})
}

func TestWriteVariablesQuotesNoValue(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"hunter2", "[hunter2()]", `["hunter2`, "[1])\nhunter2 = (2", "\"hunter2\xff\"", `"%{hunter2}"`, strings.Repeat("[", 20_000)} {
		err := WriteVariables(t.TempDir(), map[string]string{"v": value}, map[string]Variable{"v": {}})
		if err == nil || !strings.Contains(err.Error(), `variable "v"`) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: got %v", value, err)
		}
	}
}

// BenchmarkWriteVariables writes 1 MiB, and reads it as the engine will.
func BenchmarkWriteVariables(b *testing.B) {
	for name, value := range map[string]string{
		"string": strings.Repeat("a%20${b}", 1<<17),
		"list":   "[" + strings.Repeat(`"10.0.0.0/16",  `, 1<<16) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			for b.Loop() {
				must(b, WriteVariables(dir, map[string]string{"v": value}, map[string]Variable{"v": {Literal: name == "string"}}))
				src, err := os.ReadFile(filepath.Join(dir, VariablesFile))
				must(b, err)
				evaluate(b, src)
			}
		})
	}
}

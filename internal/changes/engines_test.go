package changes_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// deployed is what every kind of change starts from. Each file is there to be replaced.
var deployed = testkit.Files{
	"x.tf":          `resource "terraform_data" "x" {}`,
	"pair.tf":       resource("v") + resource("w"),
	"counted.tf":    `resource "terraform_data" "counted" { count = 2 }`,
	"keyed.tf":      `resource "terraform_data" "keyed" { for_each = toset(["a", "b"]) }`,
	"module.tf":     `module "m" { source = "./child" }`,
	"child/main.tf": `resource "terraform_data" "y" {}` + dataSource("inner", ""),
	"outputs.tf":    output("same", "1") + output("changed", "1") + output("dropped", "1"),
	"data.tf":       dataSource("outer", ""),
	"other.json":    `{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "other"}`,
}

func block(header string, lines ...string) string {
	return "\n" + header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func resource(name string, lines ...string) string {
	return block(`resource "terraform_data" "`+name+`"`, lines...)
}

func dataSource(name, more string) string {
	return block(`data "terraform_remote_state" "`+name+`"`, `backend = "local"`, `config = { path = "other.json" }`, more)
}

func output(name, value string) string { return block(`output "`+name+`"`, "value = "+value) }

func moved(from, to string) string { return block("moved", "from = "+from, "to = "+to) }

type kind struct {
	name, file, code string
	// failed replaces the file in an apply that fails, before the plan.
	failed string
	// provider is used by the code, which then needs an engine of 1.11 or later.
	provider string
	// fromStream says that the stream is enough. Otherwise it must be declined.
	fromStream bool
	want       []string
	outputs    []changes.Output
}

func kinds(e testkit.Engine) []kind {
	const x, z = "terraform_data.x", "terraform_data.z"
	const replaced, createFirst = "triggers_replace = 1", "lifecycle { create_before_destroy = true }"
	fails, importZ := block(`provisioner "local-exec"`, `command = "false"`), block("import", "to = "+z, `id = "z"`)
	keep := "lifecycle { destroy = false }"
	if e.Name == "tofu" {
		keep = "" // Forgetting is its default, and older versions take no lifecycle.
	}
	return []kind{
		{name: "nothing", file: "new.tf", fromStream: true},
		{name: "outputs", file: "outputs.tf", fromStream: true,
			code:    output("same", "1") + output("changed", "2") + output("added", "1") + output("absent", "null"),
			outputs: []changes.Output{{Name: "added", Action: "create"}, {Name: "changed", Action: "update"}, {Name: "dropped", Action: "delete"}}},
		{name: "create", file: "new.tf", code: resource("z", `for_each = toset(["b", "a\"$${}<\n"])`), fromStream: true,
			want: []string{`create z["a\"$${}<\n"]`, `create z["b"]`}},
		{name: "update", file: "x.tf", code: resource("x", "input = 1"), fromStream: true, want: []string{"update x"}},
		{name: "deferred data source", file: "new.tf", code: resource("z") + dataSource("late", "depends_on = ["+z+"]"), fromStream: true,
			want: []string{"create z"}},
		{name: "dropped data source", file: "data.tf", fromStream: true},
		{name: "ephemeral resource", file: "new.tf", provider: "random", fromStream: true,
			code: resource("z") + block(`ephemeral "random_password" "p"`, "length = 9"), want: []string{"create z"}},

		{name: "delete", file: "x.tf", want: []string{"delete x: removed from the module"}},
		{name: "lower count", file: "counted.tf", code: resource("counted", "count = 1"),
			want: []string{"delete counted[1]: removed from the module by a lower count"}},
		{name: "dropped key", file: "keyed.tf", code: resource("keyed", `for_each = toset(["a"])`),
			want: []string{`delete keyed["b"]: removed from the module with its for_each key`}},
		{name: "other repetition", file: "x.tf", code: resource("x", `for_each = toset(["a"])`),
			want: []string{"delete x: removed from the module by a change between count, for_each and neither", `create x["a"]`}},
		{name: "no module instance", file: "module.tf", code: block(`module "m"`, `source = "./child"`, "for_each = {}"),
			want: []string{"delete module.m.y: its module was removed"}},
		{name: "replace", file: "x.tf", code: resource("x", replaced), want: []string{"replace x: replaced because triggers_replace changed"}},
		{name: "create before destroy", file: "x.tf", code: resource("x", replaced, createFirst),
			want: []string{"replace x: replaced because triggers_replace changed"}},
		{name: "triggered", file: "pair.tf", code: resource("v", "input = 1") + resource("w", "lifecycle { replace_triggered_by = [terraform_data.v] }"),
			want: []string{"update v", "replace w: replaced because of replace_triggered_by"}},
		{name: "tainted", file: "new.tf", failed: resource("z", fails), code: resource("z"),
			want: []string{"replace z: replaced because it was tainted by a failed apply"}},
		{name: "deposed", file: "x.tf", failed: resource("x", replaced, createFirst, fails), code: resource("x", replaced), want: []string{
			"delete x: a deposed object, left over from a failed replacement", "replace x: replaced because it was tainted by a failed apply"}},
		{name: "deposed and moved", file: "x.tf", failed: resource("x", replaced, createFirst, fails), code: resource("z", replaced) + moved(x, z), want: []string{
			"delete z from x: a deposed object, left over from a failed replacement", "replace z from x: replaced because it was tainted by a failed apply"}},

		{name: "move", file: "x.tf", code: resource("z") + moved(x, z), want: []string{"move z from x"}},
		{name: "implied move", file: "x.tf", code: resource("x", "count = 1"), want: []string{"move x[0] from x"}},
		{name: "move and update", file: "x.tf", code: resource("z", "input = 1") + moved(x, z), want: []string{"update z from x"}},
		{name: "move and replace", file: "x.tf", code: resource("z", replaced) + moved(x, z),
			want: []string{"replace z from x: replaced because triggers_replace changed"}},
		{name: "move and delete", file: "x.tf", code: moved(x, z), want: []string{"delete z from x: moved to an address that is not in the module"}},
		{name: "moved module", file: "module.tf", code: block(`module "n"`, `source = "./child"`) + moved("module.m", "module.n"),
			want: []string{"move module.n.y from module.m.y"}},

		{name: "import", file: "new.tf", code: resource("z") + importZ, want: []string{"import z"}},
		{name: "import and update", file: "new.tf", code: resource("z", "input = 1") + importZ, want: []string{"update z"}},
		{name: "forget", file: "x.tf", code: block("removed", "from = "+x, keep), want: []string{"forget x: removed from the module"}},
		{name: "forgotten module", file: "module.tf", code: block("removed", "from = module.m", keep),
			want: []string{"forget module.m.y: removed from the module"}},
	}
}

func TestTheStreamIsDeclinedOrAgreesWithShow(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		start := initialize(t, e, deployed)
		start.run(0, "apply", "-auto-approve")
		for _, k := range kinds(e) {
			t.Run(k.name, func(t *testing.T) {
				t.Parallel()
				stream, plan := k.plan(t, e, start.withState(deployed))
				if got := plan.Outputs(); !slices.Equal(got, k.outputs) {
					t.Errorf("the outputs that change are %v", got)
				}
				shown := plan.List()
				if diff := cmp.Diff(k.want, describe(shown)); diff != "" {
					t.Errorf("show (-want +got):\n%s", diff)
				}
				if add, change, destroy := changes.Count(shown); add != stream.Summary.Add || change != stream.Summary.Change || destroy != stream.Summary.Remove {
					t.Errorf("counted %d, %d and %d, and the engine %+v", add, change, destroy, stream.Summary)
				}
				if streamed, certain := changes.FromStream(stream); certain != k.fromStream || certain && !slices.Equal(streamed, shown) {
					t.Errorf("the stream gives %v (certain: %t), and show %v", streamed, certain, shown)
				}
			})
		}
	})
}

func TestAnActionIsListedWithItsTrigger(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		if e.Name == "tofu" {
			t.Skip("only Terraform has action blocks")
		}
		e.SkipBefore(t, "1.14")
		trigger := block("action_trigger", "events = [before_create, after_create]", "actions = [action.local_command.migrate]")
		code := resource("z", block("lifecycle", trigger)) + block(`action "local_command" "migrate"`, block("config", `command = "true"`))
		stream, plan := kind{file: "new.tf", code: code, provider: "local"}.plan(t, e, testkit.Files{})
		if streamed, certain := changes.FromStream(stream); certain {
			t.Errorf("the stream was taken as %v", streamed)
		}
		want := []string{
			"invoke action.local_command.migrate: triggered by after_create of z",
			"invoke action.local_command.migrate: triggered by before_create of z",
			"create z",
		}
		if diff := cmp.Diff(want, describe(plan.List())); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func (k kind) plan(t *testing.T, e testkit.Engine, files testkit.Files) (*tf.Stream, *changes.Plan) {
	if k.provider != "" {
		e.SkipBefore(t, "1.11")
		maps.Copy(files, e.Module(t, "", "", k.provider))
	}
	if k.failed != "" {
		broken := initialize(t, e, files.With(k.file, k.failed))
		broken.run(1, "apply", "-auto-approve")
		files = broken.withState(files)
	}
	w := initialize(t, e, files.With(k.file, k.code))
	planned := w.run(0, "plan", "-json", "-out=plan")
	file, err := os.Open(w.run(0, "show", "-json", "plan").Stdout)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	shown, err := changes.FromShow(file)
	if err != nil {
		t.Fatal(err)
	}
	return &planned.Stream, shown
}

func describe(list []changes.Change) (lines []string) {
	for _, c := range list {
		line := strings.TrimSuffix(c.Action+" "+c.Address+" from "+c.Previous, " from ")
		lines = append(lines, strings.ReplaceAll(strings.TrimSuffix(line+": "+c.Reason, ": "), "terraform_data.", ""))
	}
	return lines
}

// A workplace is a directory in which an engine runs.
type workplace struct {
	t            *testing.T
	program, dir string
}

func initialize(t *testing.T, e testkit.Engine, files testkit.Files) workplace {
	w := workplace{t, e.Path, testkit.Dir(t, files)}
	w.run(0, "init", "-plugin-dir="+testkit.Mirror(t))
	return w
}

func (w workplace) run(exitCode int, args ...string) *tf.Outcome {
	w.t.Helper()
	outcome, err := tf.Run(w.t.Context(), tf.Process{Streams: args[0] == "plan", Command: engine.Command{
		Program: w.program, Args: args, Dir: w.dir, LogDir: w.t.TempDir(),
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir, "CHECKPOINT_DISABLE=1", "TF_INPUT=0"},
	}})
	if err != nil {
		w.t.Fatal(err)
	} else if outcome.ExitCode != exitCode {
		w.t.Fatalf("%s ended with %s: %+v", args[0], outcome.Ending, outcome.Errors)
	}
	return outcome
}

// withState adds the state that the workplace has reached to a copy of files.
func (w workplace) withState(files testkit.Files) testkit.Files {
	const name = "terraform.tfstate"
	state, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		w.t.Fatal(err)
	}
	return files.With(name, string(state))
}

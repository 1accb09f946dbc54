package tfdeploytest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

// A version is the same thing said twice: as a module, and as a script.
type version struct {
	hcl    string
	script func(tfdeploytest.Target)
}

type values = tfdeploytest.Values

const (
	secretOutput = `output "key" {
		value     = "k"
		sensitive = true
	}
	`
	secondCode = secretOutput + `
		resource "terraform_data" "a" { input = "2" }
		resource "terraform_data" "b" { triggers_replace = 2 }
		output "size" { value = [2] }
	`
	lastCode = secondCode + `resource "terraform_data" "d" {}
	`
)

var (
	first = version{secretOutput + `
		resource "terraform_data" "a" { input = "1" }
		resource "terraform_data" "b" { triggers_replace = 1 }
		resource "terraform_data" "c" { count = 1 }
		output "name" { value = "one" }`,
		func(t tfdeploytest.Target) {
			t.Outputs(values{"key": tfdeploytest.Sensitive{Value: "k"}, "name": "one"}).Plans(
				tfdeploytest.Create("terraform_data.a", values{"input": "1"}),
				tfdeploytest.Create("terraform_data.b", nil), tfdeploytest.Create("terraform_data.c[0]", nil))
		}}
	second = version{secondCode, func(t tfdeploytest.Target) {
		t.Outputs(values{"key": tfdeploytest.Sensitive{Value: "k"}, "size": []int{2}}).Plans(
			tfdeploytest.Update("terraform_data.a", values{"input": "1", "output": "1"}, values{"input": "2", "output": "2"}),
			tfdeploytest.Replace("terraform_data.b", values{"triggers_replace": 1}, values{"triggers_replace": 2}),
			tfdeploytest.Delete("terraform_data.c[0]", nil))
	}}
	unplannable = version{secondCode + `output "bad" { value = file("absent") }`, func(t tfdeploytest.Target) { t.FailPlan("no such file") }}
	failing     = version{lastCode + `
		resource "terraform_data" "e" {
			depends_on = [terraform_data.d]
			provisioner "local-exec" { command = "exit 1" }
		}
		resource "terraform_data" "f" { depends_on = [terraform_data.e] }`,
		func(t tfdeploytest.Target) {
			t.Heal().FailApply("terraform_data.e", "exit status 1").Plans(
				tfdeploytest.Create("terraform_data.d", nil), tfdeploytest.Create("terraform_data.e", nil), tfdeploytest.Create("terraform_data.f", nil))
		}}
	last = version{lastCode, func(t tfdeploytest.Target) { t.Heal().Plans(tfdeploytest.Delete("terraform_data.e", nil)) }}
)

// A world is a script, or a real engine with a real backend.
type world struct {
	deployer *tfdeploy.Deployer
	request  tfdeploy.Request
	// publish returns the version's source.
	publish func(version) string
	lock    func(id, who string)
	refuse  func(bool)
	move    func()
}

func scriptedWorld(t *testing.T) world {
	script := tfdeploytest.New(t)
	w, target := world{deployer: script.Deployer(), request: tfdeploytest.Request("north")}, script.Target("north")
	w.publish = func(v version) string { v.script(target); return w.request.Artifact.Source }
	w.lock = func(id, who string) { target.Lock(id, who) }
	w.move = func() { target.MoveState() }
	w.refuse = func(refuse bool) {
		if target.Heal(); refuse {
			target.RefuseState()
		}
	}
	return w
}

func realWorld(t *testing.T, engine testkit.Engine) world {
	dir, states := t.TempDir(), testkit.NewStateServer(t)
	deployer, err := tfdeploy.New(tfdeploy.WithEngine(tfdeploy.Binary(engine.Path)), tfdeploy.WithCacheDir(filepath.Join(dir, "cache")),
		tfdeploy.WithWorkDir(filepath.Join(dir, "work")), tfdeploy.WithRecoveryDir(filepath.Join(dir, "recovery")))
	must(t, err)
	w := world{deployer: deployer, request: tfdeploytest.Request("north"), refuse: states.RefuseWrites}
	w.request.Params, err = tfdeploy.ParseParams(states.Params())
	must(t, err)
	w.publish = func(v version) string { return testkit.Archive(t, engine.Module(t, "http", v.hcl)) }
	w.lock = func(id, who string) { states.SetLock("north", id, who) }
	w.move = func() {
		moved, err := state.WithMark(states.State("north"), nextMark(t, states.State("north")))
		must(t, err)
		states.SetState("north", moved)
	}
	return w
}

func nextMark(t *testing.T, text []byte) (mark state.Mark) {
	must(t, json.Unmarshal(text, &mark))
	mark.Serial++
	return mark
}

// A scene is all that a host sees of one call.
type scene struct {
	Title  string
	Result *tfdeploy.Result
	// Events and Reviewed are sorted, since a real engine works on objects side by side.
	Events, Reviewed []string
}

func (w world) play(t *testing.T) (scenes []scene) {
	var now scene
	ctx, req := t.Context(), w.request
	deployer, err := w.deployer.With(tfdeploy.WithEvents(func(e tfdeploy.Event) {
		if e.Kind != tfdeploy.EventDownload && e.WaitingFor != tfdeploy.WaitTurn {
			now.Events = append(now.Events, fmt.Sprint(e.Kind, " ", e.Target, " ", e.Phase, " ", e.Action, " ", e.Address))
		}
	}), tfdeploy.WithGuard(tfdeploy.GuardFunc(func(ctx context.Context, review tfdeploy.Review) error {
		if review.Summary.Change == 0 {
			return nil
		}
		plan, err := review.Plan(ctx)
		if err != nil {
			return err
		}
		for _, r := range plan.ResourceChanges {
			after, _ := r.Change.After.(map[string]any)
			now.Reviewed = append(now.Reviewed, fmt.Sprintln(r.Address, r.Mode, r.Type, r.Name, r.Index, r.Change.Actions, after["input"]))
		}
		return nil
	})))
	must(t, err)
	see := func(title string, want tfdeploy.Code) func(*tfdeploy.Result, error) {
		return func(result *tfdeploy.Result, err error) {
			if errs := tfdeploy.Errors(err); want == "" && err != nil || want != "" && (len(errs) != 1 || errs[0].Code != want) {
				t.Fatalf("%s: want %q, got %v", title, want, err)
			}
			slices.Sort(now.Events)
			slices.Sort(now.Reviewed)
			now.Title, now.Result = title, result
			scenes, now = append(scenes, now), scene{}
		}
	}

	req.Params.LockTimeout = new(time.Duration(0))
	req.Artifact.Source = w.publish(first)
	early, err := deployer.Plan(ctx, req)
	see("plan", "")(early.Result(), err)
	defer early.Close()
	see("create", "")(deployer.Deploy(ctx, req))
	see("again", "")(deployer.Deploy(ctx, req))
	see("overtaken", "")(deployer.Apply(ctx, early))

	req.Artifact.Source = w.publish(second)
	see("refused", tfdeploy.CodeDestroyLimit)(deployer.DryRun(ctx, req))
	req.Params.MaxDestroy = 2
	stale, err := deployer.Plan(ctx, req)
	see("plan changes", "")(stale.Result(), err)
	w.move()
	see("stale", tfdeploy.CodePlanStale)(deployer.Apply(ctx, stale))
	w.lock("lock-7", "ada")
	see("locked", tfdeploy.CodeStateLocked)(deployer.Deploy(ctx, req))
	see("drift", "")(deployer.Drift(ctx, req))
	see("unlock", "")(nil, deployer.Unlock(ctx, req, "north", "lock-7"))
	see("change", "")(deployer.Deploy(ctx, req))

	req.Artifact.Source = w.publish(unplannable)
	see("plan fails", tfdeploy.CodePlanFailed)(deployer.Deploy(ctx, req))
	req.Artifact.Source = w.publish(failing)
	see("apply fails", tfdeploy.CodeApplyFailed)(deployer.Deploy(ctx, req))

	req.Artifact.Source = w.publish(last)
	w.refuse(true)
	see("state refused", tfdeploy.CodeStateUnsaved)(deployer.Deploy(ctx, req))
	w.refuse(false)
	see("blocked", tfdeploy.CodeStateUnsaved)(deployer.Deploy(ctx, req))
	_, err = deployer.Recover(ctx, req, "north", tfdeploy.RecoverOptions{})
	see("recover", "")(nil, err)
	see("recovered", "")(deployer.Deploy(ctx, req))
	return scenes
}

func TestAScriptLooksLikeARealEngine(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		scripted, real := scriptedWorld(t).play(t), realWorld(t, engine).play(t)
		// What is left out is the engine's own wording, and the backend's names.
		if diff := cmp.Diff(real, scripted, cmpopts.EquateEmpty(),
			cmpopts.IgnoreFields(tfdeploy.Error{}, "Message", "Diagnostics"), cmpopts.IgnoreFields(tfdeploy.Lock{}, "Created"),
			cmpopts.IgnoreFields(tfdeploy.ResourceChange{}, "Reason"), cmpopts.IgnoreFields(tfdeploy.RemoteState{}, "ID", "Lineage"),
		); diff != "" {
			t.Errorf("(-real +script):\n%s", diff)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

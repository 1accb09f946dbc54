package tfdeploy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

// scripted returns a script in which each host creates one object, and a request for them all.
func scripted(t *testing.T, hosts ...string) (*tfdeploytest.Script, tfdeploy.Request) {
	t.Parallel()
	script, req := tfdeploytest.New(t, "token", "size"), tfdeploytest.Request(hosts...)
	for _, host := range hosts {
		script.Target(host).Plans(tfdeploytest.Create("box.main", nil))
	}
	req.Tenant = "acme"
	return script, req
}

func guardedBy(check tfdeploy.GuardFunc) tfdeploy.Option { return tfdeploy.WithGuard(check) }

type secretsFrom func(name string) (string, error)

func (f secretsFrom) Secret(_ context.Context, name string) (string, error) { return f(name) }

// hostOutage is a host's error that may pass.
type hostOutage struct{}

func (hostOutage) Error() string   { return "the policy server is down" }
func (hostOutage) Transient() bool { return true }

// hookedLog runs a function at each use of a logger.
type hookedLog func(method string)

func (h hookedLog) Enabled(context.Context, slog.Level) bool  { h("Enabled"); return true }
func (h hookedLog) Handle(context.Context, slog.Record) error { h("Handle"); return nil }
func (h hookedLog) WithAttrs([]slog.Attr) slog.Handler        { h("WithAttrs"); return h }
func (h hookedLog) WithGroup(string) slog.Handler             { return h }

// oneByOne is a schedule with a stage for each target.
func oneByOne(ctx context.Context, req tfdeploy.Request, deploy deployStage) error {
	for _, target := range req.Targets {
		if _, err := deploy(ctx, tfdeploy.Batch{Hosts: []string{target.Host}}); err != nil {
			return err
		}
	}
	return nil
}

// begun makes a call on another goroutine, and returns how to wait for it.
func begun(t *testing.T, call func() (*tfdeploy.Result, error)) func() outcome {
	ended := make(chan outcome, 1)
	go func() {
		result, err := call()
		ended <- outcome{result, t, err}
	}()
	wait := sync.OnceValue(func() outcome { return <-ended })
	t.Cleanup(func() { wait() })
	return wait
}

// onWait returns an option, and a channel that is closed once a call tells of that wait.
func onWait(what tfdeploy.Wait) (tfdeploy.Option, <-chan struct{}) {
	waiting := make(chan struct{})
	tell := sync.OnceFunc(func() { close(waiting) })
	return tfdeploy.WithEvents(func(e tfdeploy.Event) {
		if e.WaitingFor == what {
			tell()
		}
	}), waiting
}

func derived(t *testing.T, d *tfdeploy.Deployer, options ...tfdeploy.Option) *tfdeploy.Deployer {
	t.Helper()
	d, err := d.With(options...)
	must(t, err)
	return d
}

// scribble overwrites every string that can be reached from v, in place.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		scribble(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				scribble(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			element := reflect.New(v.Type().Elem()).Elem()
			element.Set(v.MapIndex(key))
			scribble(element)
			v.SetMapIndex(key, element)
		}
	case reflect.String:
		v.SetString("scribbled")
	case reflect.Int, reflect.Int64:
		v.SetInt(-7)
	}
}

func spoil[T any](value *T) { scribble(reflect.ValueOf(value)) }

func unspoiled[T any](t *testing.T, what string, value T) {
	t.Helper()
	if text, _ := json.Marshal(value); bytes.Contains(text, []byte("scribbled")) || bytes.Contains(text, []byte(":-7")) {
		t.Errorf("%s shares memory with the host: %s", what, text)
	}
}

// populate gives every pointer, slice and map that can be reached from v one element.
func populate(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				populate(value)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		populate(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), element)
	}
}

// A field that is added to one of these types fails here, until it is copied too.
func TestCopiesReachEveryField(t *testing.T) {
	t.Parallel()
	var req tfdeploy.Request
	var result tfdeploy.Result
	populate(reflect.ValueOf(&req).Elem())
	populate(reflect.ValueOf(&result).Elem())
	ownRequest, ownResult := tfdeploy.CloneRequest(req), tfdeploy.CloneResult(&result)
	if !reflect.DeepEqual(ownRequest, req) || !reflect.DeepEqual(*ownResult, result) {
		t.Fatalf("the copies differ: %+v and %+v", ownRequest, ownResult)
	}
	spoil(&req)
	spoil(&result)
	unspoiled(t, "a request", ownRequest)
	unspoiled(t, "a result", ownResult)
}

func TestAHostMayOverwriteAllThatItGaveOrGot(t *testing.T) {
	script, req := scripted(t, "a", "b")
	script.Target("a").Outputs(tfdeploytest.Values{"zone": "north", "key": tfdeploytest.Sensitive{Value: "k"}})
	script.Target("b").FailApply("box.main", "no room")
	req.Targets[0].Labels, req.Targets[0].Vars = map[string]string{"ring": "1"}, map[string]string{"size": "2"}
	req.Params = tfdeploy.Params{Vars: map[string]string{"unknown": "1"}, PlainEnv: map[string]string{"REGION": "x"}, LockTimeout: new(time.Second)}
	deployer := script.Deployer(
		tfdeploy.WithEvents(func(e tfdeploy.Event) { unspoiled(t, "an event", e); spoil(&e) }),
		guardedBy(func(_ context.Context, r tfdeploy.Review) error {
			unspoiled(t, "a review", []any{r.Request, r.Target, r.Summary})
			spoil(&r)
			return nil
		}),
		tfdeploy.WithSchedule(func(ctx context.Context, req tfdeploy.Request, deploy deployStage) error {
			unspoiled(t, "a schedule's request", req)
			spoil(&req)
			results, err := deploy(ctx, tfdeploy.Batch{Hosts: []string{"a", "b"}})
			spoil(&results)
			return err
		}))
	plan, err := deployer.Plan(t.Context(), req)
	must(t, err)
	defer plan.Close()
	spoil(&req)
	spoil(plan.Result())
	unspoiled(t, "a plan's result", plan.Result())

	result, err := deployer.Apply(t.Context(), plan)
	outcome{result, t, err}.fails(tfdeploy.CodeApplyFailed).has(tfdeploy.StatusApplied, tfdeploy.StatusFailed).warns(tfdeploy.WarningUndeclaredVariable, "unknown")
	unspoiled(t, "a result", result)
	unspoiled(t, "an apply", script.Applied())
	spoil(result)
	unspoiled(t, "an applied plan's result", plan.Result())
}

func TestAWaitForALockHoldsNoPlace(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "x" {}`)
		s.params["lock_timeout"] = "10m"
		s.state.SetLock("a", "7", "ada")
		deployer, locked := s.deployer(tfdeploy.WithMaxEngines(1)), s.request()
		events, waiting := onWait(tfdeploy.WaitLock)
		patient := derived(t, deployer, events)
		first := begun(t, func() (*tfdeploy.Result, error) { return patient.DryRun(t.Context(), locked) })
		<-waiting
		s.hosts("b")
		s.outcome(deployer.DryRun(t.Context(), s.request())).ok()
		s.state.SetLock("a", "", "")
		first().ok().has(tfdeploy.StatusPlanned)
	})
}

func TestCallsTakeTurns(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "x" {}`)
		s.hosts("a", "b", "c", "d", "e", "f", "g", "h")
		deployer, fleet := s.deployer(tfdeploy.WithMaxEngines(1)), s.request()
		var planned atomic.Int32
		counting := derived(t, deployer, guardedBy(func(context.Context, tfdeploy.Review) error { planned.Add(1); return nil }))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		begun(t, func() (*tfdeploy.Result, error) { return counting.DryRun(ctx, fleet) })
		testkit.WaitFor(t, "the fleet's first plan", func() bool { return planned.Load() > 0 })
		s.hosts("single")
		s.outcome(deployer.DryRun(ctx, s.request())).ok()
		if int(planned.Load()) == len(fleet.Targets) {
			t.Error("one target waited for a whole fleet")
		}
	})
}

func TestOneLimitBoundsAppliesAndPlansOfAllCalls(t *testing.T) {
	script, req := scripted(t, "a")
	script.Target("b")
	held, release := script.Target("a").HoldApply()
	deployer := script.Deployer(tfdeploy.WithMaxEngines(1))
	first := begun(t, func() (*tfdeploy.Result, error) { return deployer.Deploy(t.Context(), req) })
	<-held
	events, waiting := onWait(tfdeploy.WaitTurn)
	other := derived(t, deployer, events)
	second := begun(t, func() (*tfdeploy.Result, error) { return other.DryRun(t.Context(), tfdeploytest.Request("b")) })
	select {
	case <-waiting:
	case <-time.After(time.Minute):
		t.Error("the plan did not wait for the apply")
	}
	release()
	first().ok()
	second().ok()
}

func TestGuardsAndHandlersHoldNoPlaceAndMayCallTheDeployer(t *testing.T) {
	script, req := scripted(t, "a")
	script.Target("b")
	deployer := script.Deployer(tfdeploy.WithMaxEngines(1))
	var nested atomic.Int32
	look := func(ctx context.Context) error {
		_, err := deployer.DryRun(ctx, tfdeploytest.Request("b"))
		if err == nil {
			nested.Add(1)
		}
		return err
	}
	req.Params.Timeout = time.Minute // This ends a deadlock.
	_, err := derived(t, deployer, guardedBy(func(ctx context.Context, _ tfdeploy.Review) error { return look(ctx) }),
		tfdeploy.WithEvents(func(e tfdeploy.Event) {
			if e.Kind == tfdeploy.EventObjectStart {
				_ = look(t.Context())
			}
		})).Deploy(t.Context(), req)
	must(t, err)
	equal(t, nested.Load(), 2)
}

// brokenCallbacks give each kind of callback a bug.
var brokenCallbacks = map[string]func(bug func()) tfdeploy.Option{
	"guard": func(bug func()) tfdeploy.Option {
		return guardedBy(func(context.Context, tfdeploy.Review) error { bug(); return nil })
	},
	"handler": func(bug func()) tfdeploy.Option { return tfdeploy.WithEvents(func(tfdeploy.Event) { bug() }) },
	"resolver": func(bug func()) tfdeploy.Option {
		return tfdeploy.WithSecrets(secretsFrom(func(string) (string, error) { bug(); return "s3cr3t-value", nil }))
	},
	"logger": func(bug func()) tfdeploy.Option { return loggerWith("Handle", bug) },
	"schedule": func(bug func()) tfdeploy.Option {
		return tfdeploy.WithSchedule(func(context.Context, tfdeploy.Request, deployStage) error { bug(); return nil })
	},
}

func loggerWith(method string, bug func()) tfdeploy.Option {
	return tfdeploy.WithLogger(slog.New(hookedLog(func(used string) {
		if used == method {
			bug()
		}
	})))
}

func TestABrokenCallbackFailsItsCall(t *testing.T) {
	t.Parallel()
	for name, breakWith := range brokenCallbacks {
		for _, bug := range []string{"panics", "ends its goroutine", "never returns"} {
			t.Run(name+" "+bug, func(t *testing.T) {
				script, req := scripted(t, "a")
				req.Params.SecretVars = map[string]string{"token": "token"}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var struck atomic.Bool
				result, err := script.Deployer(tfdeploy.WithSecrets(secretMap{"token": "s3cr3t-value"}), breakWith(func() {
					switch {
					case struck.Swap(true):
					case bug == "panics":
						panic("a bug")
					case bug == "ends its goroutine":
						runtime.Goexit()
					default:
						cancel()
						<-t.Context().Done()
					}
				})).Deploy(ctx, req)
				if err == nil || len(result.Errors) == 0 || len(script.Applied()) > 0 {
					t.Errorf("got %v, and applied %v", err, script.Applied())
				}
			})
		}
	}
}

func TestAGuardThatNeverAnswersEndsWithTheTimeout(t *testing.T) {
	script, req := scripted(t, "a")
	req.Params.Timeout = 3 * time.Second
	_, err := script.Deployer(brokenCallbacks["guard"](func() { <-t.Context().Done() })).Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodeGuardRefused, "no yes")
}

func TestAGuardsVerdictIsKeptWhateverItWraps(t *testing.T) {
	script, req := scripted(t, "a")
	locked := &tfdeploy.Error{Code: tfdeploy.CodeStateLocked, Retryable: true}
	for _, cause := range []error{errors.New("frozen"), context.Canceled, context.DeadlineExceeded, locked, hostOutage{}} {
		_, err := script.Deployer(guardedBy(func(context.Context, tfdeploy.Review) error { return fmt.Errorf("no: %w", cause) })).Deploy(t.Context(), req)
		equal(t, len(tfdeploy.Errors(err)), 1)
		if !errors.Is(err, tfdeploy.CodeGuardRefused) || !errors.Is(err, cause) || errors.Is(err, tfdeploy.CodeStateLocked) {
			t.Errorf("errors.Is is wrong about %v", err)
		}
		equal(t, tfdeploy.Retryable(err), errors.Is(cause, hostOutage{}))
	}
}

func TestApplyAsksAgainAndAnApplyThatStartedNothingKeepsThePlan(t *testing.T) {
	script, req := scripted(t, "a", "b")
	req.Params.SecretEnv = map[string]string{"CLOUD_TOKEN": "cloud"}
	var verdict, sealed error
	issued := 0
	deployer := script.Deployer(tfdeploy.WithSchedule(oneByOne),
		guardedBy(func(context.Context, tfdeploy.Review) error { return verdict }),
		tfdeploy.WithSecrets(secretsFrom(func(string) (string, error) { issued++; return fmt.Sprint("credential-", issued), sealed })))
	plan, err := deployer.Plan(t.Context(), req)
	must(t, err)
	defer plan.Close()

	verdict = errors.New("frozen")
	_, err = deployer.Apply(t.Context(), plan)
	wantError(t, err, tfdeploy.CodeGuardRefused)
	verdict, sealed = nil, errors.New("the vault is sealed")
	if _, err = deployer.Apply(t.Context(), plan); !errors.Is(err, sealed) || !errors.Is(err, tfdeploy.CodeSecretUnavailable) {
		t.Fatal(err)
	}
	equal(t, len(script.Applied()), 0)

	sealed, issued = nil, 10
	_, err = deployer.Apply(t.Context(), plan)
	must(t, err)
	applied := script.Applied()
	equal(t, []string{applied[0].Env["CLOUD_TOKEN"], applied[1].Env["CLOUD_TOKEN"]}, []string{"credential-11", "credential-12"})
}

func TestAStateThatMovesWhileTheGuardThinksMayBeDeployedAgain(t *testing.T) {
	script, req := scripted(t, "a")
	_, err := script.Deployer(guardedBy(func(context.Context, tfdeploy.Review) error { script.Target("a").MoveState(); return nil })).Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodePlanStale)
	equal(t, tfdeploy.Retryable(err), true)
	equal(t, script.Applied(), []tfdeploytest.Apply{})
}

func TestAScheduleOfAnotherRequestAppliesNothing(t *testing.T) {
	script, req := scripted(t, "a", "b")
	other := req
	other.Targets = req.Targets[:1]
	schedule, err := rollout.Schedule(other, rollout.Config{})
	must(t, err)
	_, err = script.Deployer(tfdeploy.WithSchedule(schedule)).Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodeInvalidRequest)
	equal(t, len(script.Applied()), 0)
}

func TestEventsLogsAndSpansNameTheirCall(t *testing.T) {
	script, req := scripted(t, "a", "b")
	script.Target("b").Lock("7", "ada")
	req.Params = tfdeploy.Params{Vars: map[string]string{"unknown": "1"}, LockTimeout: new(time.Millisecond)}
	var events []tfdeploy.Event
	var logs bytes.Buffer
	spans, began := tracetest.NewSpanRecorder(), time.Now()
	_, err := script.Deployer(
		tfdeploy.WithEvents(func(e tfdeploy.Event) { events = append(events, e) }),
		tfdeploy.WithLogger(slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		tfdeploy.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))),
	).Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodeStateLocked)

	seen := map[tfdeploy.EventKind]bool{}
	for i, e := range events {
		if seen[e.Kind] = true; e.Sequence != i+1 || e.Time.Before(began) || e.Call != "deploy" || e.Release.Tenant != "acme" || e.Release.Version != "1.0.0" {
			t.Errorf("event %d is %+v", i+1, e)
		}
	}
	equal(t, []bool{seen[tfdeploy.EventError], seen[tfdeploy.EventWarning], seen[tfdeploy.EventWait]}, []bool{true, true, true})
	equal(t, events[len(events)-1].Kind, tfdeploy.EventEnd)
	for line := range strings.SplitSeq(strings.TrimSpace(logs.String()), "\n") {
		if !strings.Contains(line, "tenant=acme") {
			t.Errorf("this line names no tenant: %s", line)
		}
	}
	if call := spans.Started()[0]; !slices.Contains(call.Attributes(), attribute.String("tfdeploy.tenant", "acme")) {
		t.Errorf("span %s has only %v", call.Name(), call.Attributes())
	}
}

func TestAFailedApplySaysHowFarEachObjectGot(t *testing.T) {
	script, req := scripted(t, "a")
	script.Target("a").FailApply("box.b", "no room").Plans(
		tfdeploytest.Create("box.a", nil), tfdeploytest.Update("box.b", nil, nil), tfdeploytest.Create("box.c", nil))
	result, err := script.Deployer().Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodeApplyFailed, "no room")
	var got []tfdeploy.Progress
	for _, object := range result.Targets[0].Resources {
		got = append(got, object.Progress)
	}
	equal(t, got, []tfdeploy.Progress{tfdeploy.ProgressDone, tfdeploy.ProgressFailed, tfdeploy.ProgressNotStarted})
}

func TestDrainLetsARunningApplyFinishAndStartsNothing(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "x" {
			provisioner "local-exec" { command = "touch $SITE/began; for i in $(seq 1200); do [ -e $SITE/go ] && exit; sleep 0.1; done; exit 1" }
		}`)
		s.hosts("a", "b")
		deployer, req := s.deployer(), s.request()
		running := begun(t, func() (*tfdeploy.Result, error) { return deployer.Deploy(t.Context(), req) })
		testkit.WaitFor(t, "the apply", func() bool { return s.exists("began") })

		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		if err := derived(t, deployer).Drain(impatient); !errors.Is(err, context.Canceled) {
			t.Errorf("Drain gave %v while an apply ran", err)
		}
		s.outcome(deployer.DryRun(t.Context(), req)).fails(tfdeploy.CodeCanceled, "drained")
		must(t, os.WriteFile(s.path("go"), nil, 0o600))
		must(t, deployer.Drain(t.Context()))
		equal(t, s.state.Resources("a"), []string{"terraform_data.x"})
		equal(t, len(s.state.Locks())+len(s.state.State("b"))+len(s.leftovers()), 0)
		running().fails(tfdeploy.CodeCanceled).has(tfdeploy.StatusApplied, tfdeploy.StatusSkipped)
	})
}

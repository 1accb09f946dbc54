package tfdeploy_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/manent-deployer/tfdeploy"
)

type panickingSpans struct{ sdktrace.SpanProcessor }

func (panickingSpans) OnStart(context.Context, sdktrace.ReadWriteSpan) { panic("a bug") }

func TestNoPanicOfAnObserverReachesTheCaller(t *testing.T) {
	t.Parallel()
	bug := func() { panic("a bug") }
	for name, option := range map[string]tfdeploy.Option{
		"Enabled": loggerWith("Enabled", bug), "WithAttrs": loggerWith("WithAttrs", bug),
		"tracer": tfdeploy.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(panickingSpans{tracetest.NewSpanRecorder()}))),
	} {
		t.Run(name, func(t *testing.T) {
			script, req := scripted(t, "a")
			defer func() {
				if panicked := recover(); panicked != nil {
					t.Errorf("Deploy panicked: %v", panicked)
				}
			}()
			if _, err := script.Deployer(option).Deploy(t.Context(), req); err == nil {
				t.Error("the call succeeded")
			}
		})
	}
}

func TestALoggerThatHangsIsNotAskedAgain(t *testing.T) {
	script, req := scripted(t, "a")
	req.Params.Timeout = time.Second
	var asked atomic.Int32
	_, err := script.Deployer(loggerWith("Handle", func() { asked.Add(1); <-t.Context().Done() })).Deploy(t.Context(), req)
	wantError(t, err, tfdeploy.CodeCanceled)
	equal(t, asked.Load(), 1)
}

func TestAScheduleMayDeployWithAContextOfItsOwn(t *testing.T) {
	script, req := scripted(t, "a", "b")
	_, err := script.Deployer(tfdeploy.WithSchedule(func(_ context.Context, req tfdeploy.Request, deploy deployStage) error {
		return oneByOne(t.Context(), req, deploy)
	})).Deploy(t.Context(), req)
	must(t, err)
}

func TestAScheduleOwnsTheErrorsThatItGets(t *testing.T) {
	script, req := scripted(t, "a")
	script.Target("a").FailPlan("no room")
	result, _ := script.Deployer(tfdeploy.WithSchedule(func(ctx context.Context, req tfdeploy.Request, deploy deployStage) error {
		spoil(tfdeploy.Errors(oneByOne(ctx, req, deploy))[0])
		return nil
	})).Deploy(t.Context(), req)
	unspoiled(t, "a result", result)
}

func TestAWaitForThisMachinesApplyIsAnEvent(t *testing.T) {
	script, req := scripted(t, "a")
	held, release := script.Target("a").HoldApply()
	defer release()
	deployer := script.Deployer()
	begun(t, func() (*tfdeploy.Result, error) { return deployer.Deploy(t.Context(), req) })
	<-held
	second := req
	second.Params.LockTimeout = new(3 * time.Second)
	events, waiting := onWait(tfdeploy.WaitLock)
	_, err := derived(t, deployer, events).Deploy(t.Context(), second)
	wantError(t, err, tfdeploy.CodeStateLocked)
	select {
	case <-waiting:
	default:
		t.Error("no event told of the wait")
	}
}

func TestEverySpanNamesTheTenant(t *testing.T) {
	script, req := scripted(t, "a")
	spans := tracetest.NewSpanRecorder()
	_, err := script.Deployer(tfdeploy.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))).DryRun(t.Context(), req)
	must(t, err)
	for _, span := range spans.Ended() {
		if !slices.Contains(span.Attributes(), attribute.String("tfdeploy.tenant", "acme")) {
			t.Errorf("span %s names no tenant", span.Name())
		}
	}
}

func TestDrainDoesNotFailAnApplyForItsSlowHandler(t *testing.T) {
	script, req := scripted(t, "a")
	held, release := script.Target("a").HoldApply()
	deployer := script.Deployer(tfdeploy.WithEvents(func(e tfdeploy.Event) {
		if e.Kind == tfdeploy.EventObjectDone {
			time.Sleep(3 * time.Second)
		}
	}))
	running := begun(t, func() (*tfdeploy.Result, error) { return deployer.Deploy(t.Context(), req) })
	<-held
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_ = deployer.Drain(impatient)
	release()
	running().ok()
}

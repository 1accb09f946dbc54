package durable_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func concurrency(n int) func(*durable.Worker) { return func(w *durable.Worker) { w.Concurrency = n } }

func TestEachWorkerKeepsToItsOwnLimit(t *testing.T) {
	s := tofuSite(t)
	hosts := []string{"a", "b", "c", "d"}
	var holds []func()
	for _, host := range hosts {
		holds = append(holds, s.set("hold-"+host))
	}
	r := s.release("r1", hosts...)
	r.Rollout.MaxUnavailable = "100%"
	s.submit(r)
	s.start("small", concurrency(1))
	s.start("large", concurrency(2))
	full := s.awaitThat("r1", "three applies", func(*durable.Status) bool { return len(strings.Fields(s.logged("started"))) >= 3 })

	wantError(t, s.newWorker("twin").Run(t.Context(), s.Database, "small"), tfdeploy.CodeInvalidRequest, "already running")
	equal(t, slices.Sorted(maps.Values(full.Workers)), []string{"large", "large", "small"})
	equal(t, len(strings.Fields(s.logged("started"))), 3)
	for _, release := range holds {
		release()
	}
	s.await("r1", durable.StateSucceeded)
	equal(t, s.logged("started"), "a b c d")
}

func TestTwoReleasesTakeTurnsOnAState(t *testing.T) {
	s := tofuSite(t)
	s.start("one", concurrency(3))
	release := s.set("hold-a")
	s.submit(unlocked(s.release("first", "a")))
	s.awaitStart("a")
	// Another application and host, but the same state.
	second := unlocked(s.release("second", "alias"))
	second.Request.Params.ClaimState = true
	second.Request.Application, second.Request.Params.Backend["address"] = "other", s.state.URL+"/a"
	s.submit(second)
	s.awaitThat("second", "its stage", func(status *durable.Status) bool { return status.Stage != "" })
	s.submit(s.release("elsewhere", "b"))
	s.await("elsewhere", durable.StateSucceeded)

	equal(t, s.ok(s.client.Resume(t.Context(), "first", durable.ResumeOptions{})).Workers, map[string]string{"a": "one"})
	release()
	equal(t, s.await("second", durable.StateSucceeded).Targets[0].Add, 0)
	equal(t, statuses(s.await("first", durable.StateSucceeded)), "a=applied")
	equal(t, s.logged("started"), "a b")
}

func TestAnUnsavedStateIsBlockedOnEveryWorkerUntilItIsRecovered(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	s.state.RefuseWrites(true)
	first := s.release("r1", "a")
	s.submit(first)
	stop := s.start("one")
	s.awaitFailure("r1", tfdeploy.CodeStateUnsaved, `worker "one"`)
	stop()
	s.state.RefuseWrites(false)

	s.start("two")
	s.submit(s.release("r2", "a"))
	s.awaitFailure("r2", tfdeploy.CodeStateUnsaved, `worker "one" does not answer`)

	s.start("one")
	s.ok(s.client.Resume(ctx, "r2", durable.ResumeOptions{LostWorkers: []string{"one"}}))
	s.awaitFailure("r2", tfdeploy.CodeStateUnsaved, `what worker "one" says`)

	_, err := s.newWorker("one").Deployer.Recover(ctx, first.Request, "a", tfdeploy.RecoverOptions{})
	s.must(err)
	s.ok(s.client.Resume(ctx, "r2", durable.ResumeOptions{}))
	equal(t, statuses(s.await("r2", durable.StateSucceeded)), "a=unchanged")
	equal(t, s.logged("started"), "a")
}

// interruptible lets a rerun replace the object that an interrupted apply tainted.
func interruptible(r durable.Release) durable.Release {
	r.Request.Params.AllowDestroy = []string{"terraform_data.x"}
	return r
}

func TestAStoppedWorkerLeavesItsApplyToAnother(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		s := newSite(t, e, "")
		release := s.set("hold-a")
		s.submit(interruptible(s.release("r1", "a")))
		stop := s.start("one")
		s.awaitStart("a")
		stop()
		equal(t, len(s.state.Resources("a")), 1)
		equal(t, len(s.state.Locks()), 0)
		equal(t, s.ok(s.client.Status(t.Context(), "r1")).State, durable.StateRunning)

		release()
		s.start("two")
		equal(t, statuses(s.await("r1", durable.StateSucceeded)), "a=applied")
	})
}

func TestTheApplyOfALostWorkerIsNotRepeatedSilently(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	release := s.set("hold-a")
	s.submit(interruptible(s.release("r1", "a")))
	lost := s.spawn("one")
	s.awaitStart("a")
	lost.kill()
	testkit.WaitFor(t, "the orphaned engine to unlock", func() bool { return len(s.state.Locks()) == 0 })
	release()

	s.start("two")
	giveUp := durable.ResumeOptions{LostWorkers: []string{"one"}}
	_, err := s.client.Resume(ctx, "r1", giveUp)
	wantError(t, err, tfdeploy.CodeInvalidRequest, "in doubt")
	s.ok(s.client.Resume(ctx, "r1", durable.ResumeOptions{}))
	s.awaitFailure("r1", tfdeploy.CodeStateUnknown, `worker "one" stopped during an apply`)
	s.submit(s.release("r2", "a"))
	s.awaitFailure("r2", tfdeploy.CodeStateUnknown, `worker "one"`)
	equal(t, s.logged("started"), "a")

	s.ok(s.client.Resume(ctx, "r1", giveUp))
	warnings := s.await("r1", durable.StateSucceeded).Warnings
	if !slices.ContainsFunc(warnings, func(w tfdeploy.Warning) bool { return w.Code == durable.WarningLostWorker }) {
		t.Errorf("no warning of the lost worker: %v", warnings)
	}
}

func TestAKillDuringAnApprovedApplySaysWhatToDoNext(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	s.shareKey()
	approve := func() {
		s.ok(s.client.Approve(ctx, "r1", durable.Answer{Digest: s.await("r1", durable.StateAwaitingApproval).Digest}))
	}
	release := s.set("hold-a")
	r := interruptible(s.release("r1", "a"))
	r.ApprovePlan = true
	s.submit(r)
	killed := s.spawn("one")
	approve()
	s.awaitStart("a")
	killed.kill()
	testkit.WaitFor(t, "the orphaned engine to unlock", func() bool { return len(s.state.Locks()) == 0 })
	release()

	s.start("one")
	s.awaitFailure("r1", tfdeploy.CodePlanStale, `worker "one" was killed`, "resume the release")
	s.ok(s.client.Resume(ctx, "r1", durable.ResumeOptions{}))
	approve()
	equal(t, statuses(s.await("r1", durable.StateSucceeded)), "a=applied")
}

func TestAHostRegistersTheWorkflowsBesideItsOwn(t *testing.T) {
	s := tofuSite(t)
	runtime, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName: "host", ApplicationVersion: "1", ExecutorID: "one", DatabaseURL: "sqlite:" + s.path("host.db"), Logger: slog.New(slog.DiscardHandler),
	})
	s.must(err)
	defer func() { s.must(dbos.Shutdown(runtime, time.Minute)) }()
	double := func(_ dbos.Context, n int) (int, error) { return 2 * n, nil }
	dbos.RegisterWorkflow(runtime, double)
	own, err := dbos.RegisterQueue(runtime, "own")
	s.must(err)
	s.must(s.newWorker("one").Register(runtime))
	s.must(dbos.Launch(runtime))

	hosted := *s
	hosted.client = durable.NewClient(runtime)
	hosted.submit(s.release("r1", "a"))
	equal(t, statuses(hosted.await("r1", durable.StateSucceeded)), "a=applied")
	s.must(hosted.client.Close())
	handle, err := dbos.RunWorkflow(runtime, double, 21, dbos.WithQueue(own))
	s.must(err)
	answer, err := handle.GetResult(dbos.WithHandleTimeout(time.Minute))
	s.must(err)
	equal(t, answer, 42)
}

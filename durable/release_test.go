package durable_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestAnAnswerCountsOnlyForItsOwnWait(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	r := s.release("r1", "a", "b", "c")
	r.Rollout = rollout.Config{Waves: waves("a", "b", "c"), ApprovalsBetween: []string{"a", "b"}}
	equal(t, s.submit(r).State, durable.StateQueued)
	_, err := s.client.Approve(ctx, "r1", durable.Answer{})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "is queued")

	stop := s.start("one")
	equal(t, statuses(s.await("r1", durable.StateAwaitingApproval)), "a=applied b=skipped c=skipped")
	stop()
	yes := durable.Answer{After: "a", By: "release manager"}
	equal(t, s.ok(s.client.Approve(ctx, "r1", yes)).State, durable.StateRunning)
	_, err = s.client.Approve(ctx, "r1", durable.Answer{})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "not waiting")

	s.start("two")
	equal(t, s.await("r1", durable.StateAwaitingApproval).Wait.After, "b")
	_, err = s.client.Approve(ctx, "r1", yes)
	wantError(t, err, tfdeploy.CodeInvalidRequest, `after wave "b"`)
	s.ok(s.client.Reject(ctx, "r1", durable.Answer{By: "on call", Reason: "too slow"}))
	end := s.awaitFailure("r1", tfdeploy.CodeRejected, "on call", "too slow")
	equal(t, statuses(end), "a=applied b=applied c=skipped")
	equal(t, end.Decisions, []durable.Decision{
		{Answer: yes, Approved: true, At: end.Decisions[0].At},
		{Answer: durable.Answer{After: "b", By: "on call", Reason: "too slow"}, At: end.Decisions[1].At},
	})
	if at := end.Decisions[0].At; at.Before(end.Submitted) || at.After(end.Finished) {
		t.Errorf("approved at %s, outside the release", at)
	}
}

func TestARedGateFailsAReleaseAndResumeTriesAgain(t *testing.T) {
	s := tofuSite(t)
	var healthy atomic.Bool
	health := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !healthy.Load() || r.URL.Path != "/one" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer health.Close()
	r := s.release("r1", "a", "b")
	r.Rollout = rollout.Config{Waves: waves("a", "b"), Health: rollout.Health{Probes: []rollout.Probe{{URL: health.URL + "/{outputs.names}"}}}}
	s.submit(r)
	s.start("one", func(w *durable.Worker) {
		w.Gates = append(w.Gates, rollout.GateFunc(func(context.Context, rollout.Checkpoint) error {
			if healthy.Load() {
				return nil
			}
			return errors.New("an alarm is on")
		}))
	})
	equal(t, statuses(s.awaitFailure("r1", tfdeploy.CodeGateFailed, "502", "an alarm is on")), "a=applied b=skipped")

	healthy.Store(true)
	equal(t, s.ok(s.client.Resume(t.Context(), "r1", durable.ResumeOptions{})).Attempt, 2)
	end := s.await("r1", durable.StateSucceeded)
	equal(t, statuses(end), "a=unchanged b=applied")
}

func TestOneRefusalKeepsItsWholeStageFromBeingApplied(t *testing.T) {
	s := tofuSite(t)
	s.start("one")
	s.submit(s.release("r1", "b"))
	s.await("r1", durable.StateSucceeded)
	r := s.release("r2", "a", "b")
	r.Request.Params.Vars["names"] = "other"
	s.submit(r)
	equal(t, statuses(s.awaitFailure("r2", tfdeploy.CodeDestroyLimit)), "a=skipped b=refused")
	equal(t, s.logged("started"), "b")
}

func TestOnlyRetryableFailuresAreRetried(t *testing.T) {
	s := tofuSite(t)
	var flaky, broken atomic.Int32
	s.start("one", func(w *durable.Worker) {
		resolve := w.Secrets
		w.Secrets = func(references map[string]string) (tfdeploy.SecretResolver, error) {
			if references["flaky"] != "" && flaky.Add(1) < 4 {
				return nil, &tfdeploy.Error{Code: tfdeploy.CodeSecretUnavailable, Message: "the vault is busy", Retryable: true}
			} else if references["broken"] != "" && broken.Add(1) > 0 {
				return nil, errors.New("the vault says no")
			}
			return resolve(references)
		}
	})
	for _, name := range []string{"flaky", "broken"} {
		r := s.release(name, name)
		r.Secrets = map[string]string{name: "env:HOME"}
		s.submit(r)
	}
	s.set("fail-a")
	s.submit(s.release("tainted", "a", "b"))

	s.await("flaky", durable.StateSucceeded)
	s.awaitFailure("broken", tfdeploy.CodeSecretUnavailable, "the vault says no")
	equal(t, broken.Load(), 1)
	end := s.awaitFailure("tainted", tfdeploy.CodeApplyFailed, "tainted")
	equal(t, statuses(end), "a=failed b=skipped")
}

func TestAFailureCallsOffTheAppliesThatWaitForAWorker(t *testing.T) {
	s := tofuSite(t)
	r := s.release("r1", "a", "b", "c")
	r.Rollout.MaxUnavailable = "100%"
	for _, target := range r.Request.Targets {
		s.set("fail-" + target.Host)
	}
	s.submit(r)
	s.start("one", func(w *durable.Worker) { w.Concurrency, w.Tries = 1, 1 })
	end := s.awaitFailure("r1", tfdeploy.CodeApplyFailed, "resume the release")
	equal(t, []int{len(end.Errors), strings.Count(statuses(end), "skipped"), len(strings.Fields(s.logged("started")))}, []int{1, 2, 1})
}

func TestASealedPlanIsMadeOnOneWorkerAndAppliedOnAnother(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		s, ctx := newSite(t, e, testkit.Postgres(t).URL), t.Context()
		s.shareKey()
		approved, overtaken := s.release("approved", "a", "b"), s.release("overtaken", "b", "c")
		approved.ApprovePlan, overtaken.ApprovePlan = true, true
		overtaken.Request.Params.Vars["names"] = "other"
		s.submit(approved)
		s.submit(overtaken)

		stop := s.start("one")
		plan, other := s.await("approved", durable.StateAwaitingApproval), s.await("overtaken", durable.StateAwaitingApproval)
		stop()
		equal(t, statuses(plan), "a=planned b=planned")
		equal(t, plan.Targets[0].Resources, []tfdeploy.ResourceChange{{Address: `terraform_data.x["one"]`, Action: tfdeploy.ActionCreate}})
		_, err := s.client.Approve(ctx, "approved", durable.Answer{})
		wantError(t, err, tfdeploy.CodeInvalidRequest, "digest")
		_, err = s.client.Approve(ctx, "approved", durable.Answer{Digest: other.Digest})
		wantError(t, err, tfdeploy.CodePlanMismatch)

		s.start("two")
		s.ok(s.client.Approve(ctx, "approved", durable.Answer{Digest: plan.Digest}))
		equal(t, statuses(s.await("approved", durable.StateSucceeded)), "a=applied b=applied")
		s.ok(s.client.Approve(ctx, "overtaken", durable.Answer{Digest: other.Digest}))
		s.awaitFailure("overtaken", tfdeploy.CodePlanStale, "resume the release")
		equal(t, s.logged("started"), "a b")
	})
}

func TestAWorkerRefusesOtherBytesAndPlansWithoutAKey(t *testing.T) {
	s := tofuSite(t)
	s.submit(s.release("swapped", "a"))
	other := testkit.Archive(t, testkit.Tofu(t).Module(t, "http", module+"# changed"))
	s.must(os.Rename(other, s.artifact))
	keyless := s.release("keyless", "b")
	keyless.ApprovePlan = true
	s.submit(keyless)
	s.start("one")
	s.awaitFailure("swapped", tfdeploy.CodeInvalidArtifact)
	s.awaitFailure("keyless", tfdeploy.CodeInvalidRequest, `worker "one" has no key`)
}

func TestRecordsGiveImportsHistoryAndRollback(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	s.start("one")
	network := durable.Line{Application: "shop", Environment: "prod", Artifact: "net"}
	web := s.release("web")
	web.Request.Artifact.Name, web.Request.Tenant = "web", "acme"
	web.Current = map[string]durable.Line{"net": network}
	web.Imports = tfdeploy.Imports{
		TargetsFrom: []tfdeploy.ImportRef{{Import: "net", Export: "peers"}},
		ParamsFrom:  map[string]tfdeploy.ImportRef{"var.names": {Import: "net", Export: "names"}},
	}
	_, err := s.trySubmit(web)
	wantError(t, err, tfdeploy.CodeInvalidRequest, "in service")

	for _, v := range []struct {
		id, names string
		state     durable.State
	}{{"v1", "one", durable.StateSucceeded}, {"v2", "one,two", durable.StateSucceeded}, {"v3", "three", durable.StateFailed}} {
		r := s.release(v.id, "a")
		r.Request.Params.Vars["names"] = v.names
		r.Request.Exports = map[string]tfdeploy.Export{"names": {From: "deploy.names"}, "peers": {From: "deploy.peers", Format: tfdeploy.ExportTargets}}
		s.submit(r)
		s.await(v.id, v.state)
	}
	equal(t, s.ok(s.client.InService(ctx, network)).ID, "v2")
	s.submit(web)
	end := s.await("web", durable.StateSucceeded)
	equal(t, statuses(end)+" "+end.Outputs["names"], "a1=applied a2=applied one,two")

	_, err = s.client.Rollback(ctx, "v1", durable.RollbackOptions{})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "nothing to roll back to")
	s.ok(s.client.Rollback(ctx, "v2", durable.RollbackOptions{}))
	s.awaitFailure("v2-rollback", tfdeploy.CodeDestroyLimit)
	s.ok(s.client.Rollback(ctx, "v2", durable.RollbackOptions{ID: "back", MaxDestroy: new(1)}))
	s.await("back", durable.StateSucceeded)
	equal(t, s.state.Resources("a"), []string{`terraform_data.x["one"]`})
	_, err = s.client.Rollback(ctx, "v3", durable.RollbackOptions{})
	wantError(t, err, tfdeploy.CodeInvalidRequest, `"back" has replaced`)
	equal(t, s.submit(web).State, durable.StateSucceeded) // though its imports would now differ

	history, err := s.client.History(ctx, durable.HistoryOptions{Line: durable.Line{Artifact: "net"}, Limit: 4})
	s.must(err)
	var got []string
	for _, h := range history {
		got = append(got, h.ID+" "+h.Artifact.Version+" "+string(h.State)+" "+h.RollbackOf)
	}
	equal(t, got, []string{"back v1 succeeded v2", "v2-rollback v1 failed v2", "v3 v3 failed ", "v2 v2 succeeded "})
}

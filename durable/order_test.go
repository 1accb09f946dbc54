package durable_test

import (
	"testing"

	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestALateApprovalDoesNotOverwriteANewerRelease(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	s.start("one")
	// Each of these waits for a yes: "done" when it has applied everything, and "old" and "new" halfway.
	submit := func(id, names string, hosts ...string) {
		r := s.release(id, hosts...)
		r.Request.Params.Vars["names"] = names
		r.Rollout = rollout.Config{Waves: waves(hosts...), ApprovalsBetween: hosts[:1]}
		s.submit(r)
		s.await(id, durable.StateAwaitingApproval)
	}
	approve := func(id string) { s.ok(s.client.Approve(ctx, id, durable.Answer{})) }
	submit("done", "one", "a")
	submit("old", "one", "a", "b")
	submit("new", "one,two", "b", "a")

	approve("old") // "new" is not in service yet, but has b.
	equal(t, statuses(s.awaitFailure("old", durable.CodeSuperseded, `"new"`)), "a=unchanged b=failed")
	approve("new")
	line := s.await("new", durable.StateSucceeded).Line
	approve("done")
	s.await("done", durable.StateSucceeded)
	equal(t, s.ok(s.client.InService(ctx, line)).ID, "new")
	_, err := s.client.Resume(ctx, "old", durable.ResumeOptions{})
	wantError(t, err, durable.CodeSuperseded, `"new"`)
	equal(t, len(s.state.Resources("b")), 2)

	s.ok(s.client.Rollback(ctx, "new", durable.RollbackOptions{MaxDestroy: new(1)}))
	equal(t, statuses(s.await("new-rollback", durable.StateAwaitingApproval)), "a=applied")
}

func TestAReleaseGivesWayToAnOlderOneAtWork(t *testing.T) {
	s := tofuSite(t)
	release := s.set("hold-a")
	s.submit(s.release("old", "a", "b"))
	s.start("one")
	s.awaitStart("a")
	s.submit(s.release("new", "b"))
	s.awaitThat("new", "its wait", func(status *durable.Status) bool { return status.Behind == "old" })
	release()
	equal(t, statuses(s.await("old", durable.StateSucceeded)), "a=applied b=applied")
	equal(t, statuses(s.await("new", durable.StateSucceeded)), "b=unchanged")
}

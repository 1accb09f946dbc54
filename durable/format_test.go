package durable_test

import (
	"database/sql"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

var newSample = flag.String("sample", "", "write a sample database of the current format to this file")

// The sample was written by an earlier build. If it no longer replays, neither do users' waiting releases.
func TestAWaitingReleaseOfFormat1GoesOn(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("testdata/format-1.db")
	if err != nil {
		t.Fatal(err)
	}
	path := t.TempDir() + "/releases.db"
	if err := os.WriteFile(path, sample, 0o600); err != nil {
		t.Fatal(err)
	}
	s := newSite(t, testkit.Tofu(t), "sqlite:"+path)
	line := s.await("waiting", durable.StateAwaitingApproval).Line
	equal(t, s.ok(s.client.InService(t.Context(), line)).ID, "done")

	s.start("new")
	s.ok(s.client.Approve(t.Context(), "waiting", durable.Answer{After: "b"}))
	end := s.await("waiting", durable.StateSucceeded)
	equal(t, statuses(end)+" "+end.Outputs["b1.name"], "a=unchanged b1=applied b2=applied b1")
	equal(t, len(end.Decisions), 2)

	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	s.must(err)
	defer db.Close()
	_, err = db.Exec(`UPDATE workflow_input SET inputs = 'eyJmb3JtYXQiOjJ9'`) // {"format":2}
	s.must(err)
	_, err = s.client.Status(t.Context(), "done")
	wantError(t, err, tfdeploy.CodeInvalidRequest, "format 2")
}

func TestWriteSample(t *testing.T) {
	if *newSample == "" {
		t.Skip("needs -sample")
	}
	e := testkit.Tofu(t)
	s := newSite(t, e, "")
	archive := testkit.Archive(t, e.Module(t, "http", "variable \"host\" {}\noutput \"name\" { value = var.host }"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, archive) }))
	defer server.Close()
	s.artifact = server.URL
	done, waiting := s.release("done", "a"), s.release("waiting", "a", "b1", "b2")
	delete(done.Request.Params.Vars, "dir")
	delete(waiting.Request.Params.Vars, "dir")
	waiting.Rollout = rollout.Config{
		Waves: waves("a", "b"), ApprovalsBetween: []string{"a", "b"}, ApprovalTimeout: rollout.Duration(200 * 365 * 24 * time.Hour),
		Health: rollout.Health{Probes: []rollout.Probe{{URL: server.URL}}},
	}
	waiting.Rollout.Waves[0].Bake = rollout.Duration(time.Second)

	stop := s.start("old")
	s.submit(done)
	s.await("done", durable.StateSucceeded)
	s.submit(waiting)
	s.await("waiting", durable.StateAwaitingApproval)
	s.ok(s.client.Approve(t.Context(), "waiting", durable.Answer{By: "ci"}))
	s.await("waiting", durable.StateAwaitingApproval)
	stop()

	db, err := sql.Open("sqlite", s.path("releases.db"))
	s.must(err)
	defer db.Close()
	_, err = db.Exec("VACUUM INTO ?", *newSample)
	s.must(err)
}

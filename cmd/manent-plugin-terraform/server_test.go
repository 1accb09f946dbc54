//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/cmd/manent-plugin-terraform/internal/protocol"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// answer returns the reply of a call that must succeed.
func (s *site) answer(reply *protocol.Reply, err error) *protocol.Reply {
	s.Helper()
	s.must(err)
	return reply
}

func wantFailure(t *testing.T, err error, code codes.Code, parts ...string) {
	t.Helper()
	got := status.Convert(err)
	if got.Code() != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.Message(), part) }) {
		t.Fatalf("want %s with %q, got %v", code, parts, err)
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	h, err := launch(io.Discard)
	defer h.client.Kill()
	if err != nil {
		t.Fatal(err)
	}
	ctx, dir := t.Context(), t.TempDir()
	_, err = h.Deploy(ctx, new(protocol.Request))
	wantFailure(t, err, codes.FailedPrecondition, "Configure")

	for section, key := range map[string]string{
		`{"binary": "bin/tofu"}`:           "binary",
		`{"concurrency": "many"}`:          "concurrency",
		`{"aproved_plans": {}}`:            "approved_plans",
		`{"approved_plans": {"dir": "x"}}`: "approved_plans.key_file",
		fmt.Sprintf(`{"approved_plans": {"dir": %q, "key_file": %q}}`, dir, filepath.Join(dir, "none")): "approved_plans.key_file",
	} {
		_, err := h.Configure(ctx, &protocol.Section{Json: []byte(section)})
		wantFailure(t, err, codes.Aborted, key)
	}
	for _, section := range []string{"", "null", `{"artifact_types": ["infra"], "queue": "slow"}`} {
		offer, err := h.Configure(ctx, &protocol.Section{Json: []byte(section)})
		if err != nil || offer.GetName() != "terraform" || !slices.Equal(offer.GetCapabilities(), []string{"dry_run", "parallel_targets"}) {
			t.Fatalf("%q: %v, %v", section, offer, err)
		}
	}
	for kind, want := range map[string]bool{"infra": true, "terraform": false, "": false} {
		if got, err := h.Supports(ctx, &protocol.ArtifactType{Name: kind}); err != nil || got.GetSupported() != want {
			t.Errorf("type %q: %v, %v", kind, got, err)
		}
	}
	_, err = h.Validate(ctx, &protocol.Request{Params: map[string]string{"timeout": "soon"}})
	wantFailure(t, err, codes.Aborted, "timeout", "no targets")
	wantFailure(t, h.connection.Invoke(ctx, "/manent.plugin.v1.Deployer/Rollback", new(protocol.Valid), new(protocol.Valid)), codes.Unimplemented)
}

func TestCalls(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		s := newSite(t, engine, `
variable "where" {}
variable "servers" {}
resource "terraform_data" "server" {
  count = var.servers
  input = "a-planned-value"
  provisioner "local-exec" { command = "echo $TOKEN | tee ${var.dir}/${basename(var.where)}; test ${basename(var.where)} != zone-broken" }
}
output "where" { value = var.where }`)
		h, ctx := s.start(), t.Context()
		request := func(token string, hosts ...string) *protocol.Request {
			r := s.request(hosts...)
			r.Params["var.where"], r.Params["var.servers"], r.Params["env.TOKEN"] = "{tenant}/{labels.zone}", "1", "token"
			r.BrokerId = h.serve(map[string]string{"token": token})
			return r
		}

		preview := s.answer(h.DryRun(ctx, request("secret-zero", "a"))).GetTargets()[0]
		want := map[string]string{
			"workspace": "default", "add": "1", "change": "0", "destroy": "0", "changes": "true", "new_state": "true", "resources": "terraform_data.server[0]",
		}
		if diff := cmp.Diff(want, preview.GetDetails()); diff != "" || preview.GetStatus() != "ready" || preview.GetMilliseconds() == 0 || s.states.Writes() > 0 {
			t.Fatalf("the dry-run gave %v\n%s", preview, diff)
		}

		var both sync.WaitGroup
		for _, host := range []string{"a", "b"} {
			both.Go(func() {
				reply, err := h.Deploy(ctx, request("secret-of-"+host, host))
				if err != nil || reply.GetTargets()[0].GetStatus() != "deployed" || reply.GetOutputs()["where"] != "untenanted/zone-"+host {
					t.Errorf("%s: %v, %v", host, reply, err)
				} else if got := s.read("zone-" + host); got != "secret-of-"+host+"\n" {
					t.Errorf("%s got %q", host, got)
				}
			})
		}
		both.Wait()

		_, err := h.Deploy(ctx, request("secret-third", "c", "broken", "d"))
		wantFailure(t, err, codes.Unavailable, "apply_failed: broken:", "\napplied: c\nfailed: broken\nskipped, never started: d")
		messages := err.Error()

		shrink := request("secret-zero", "a")
		shrink.Params["var.servers"] = "0"
		_, err = h.Deploy(ctx, shrink)
		wantFailure(t, err, codes.Aborted, "destroy_limit", "terraform_data.server[0]")

		s.states.SetLock("a", "held", "someone")
		_, err = h.Deploy(ctx, request("secret-zero", "a"))
		wantFailure(t, err, codes.Unavailable, "state_locked")

		unanswered := request("", "b")
		unanswered.BrokerId = h.serve(nil)
		_, err = h.Deploy(ctx, unanswered)
		wantFailure(t, err, codes.Unavailable, "secret_unavailable", "the store has no answer")

		h.client.Kill()
		log := s.log.String()
		for _, hidden := range []string{"secret-zero", "secret-of", "secret-third", "a-planned-value"} {
			if strings.Contains(log+messages, hidden) {
				t.Errorf("manent got %q", hidden)
			}
		}
		if !strings.Contains(log, `"deployment":"d7"`) {
			t.Errorf("the log does not name the deployment:\n%s", log)
		}
		for line := range strings.Lines(log) {
			var entry struct {
				Time    string `json:"@timestamp"`
				Level   string `json:"@level"`
				Message string `json:"@message"`
			}
			s.must(json.Unmarshal([]byte(line), &entry))
			if _, err := time.Parse(hclog.TimeFormatJSON, entry.Time); err != nil || entry.Message == "" || hclog.LevelFromString(entry.Level) == hclog.NoLevel {
				t.Errorf("this is not hclog's JSON: %s", line)
			}
		}
	})
}

func TestParallelismCounts(t *testing.T) {
	t.Parallel()
	// Each apply ends only when the other has begun.
	s := newSite(t, testkit.Tofu(t), `
variable "host" {}
resource "terraform_data" "meet" {
  provisioner "local-exec" { command = "cd ${var.dir}; touch ${var.host}; until test -e a -a -e b; do sleep 0.1; done" }
}`)
	request := s.request("a", "b")
	request.Parallelism, request.Params["var.host"], request.Params["timeout"] = 2, "{host}", "2m"
	if reply := s.answer(s.start().Deploy(t.Context(), request)); len(reply.GetTargets()) != 2 {
		t.Errorf("got %v", reply)
	}
}

func TestApprovedPlans(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		s := newSite(t, engine, `
data "local_file" "value" { filename = "${var.dir}/value" }
resource "terraform_data" "x" { input = data.local_file.value.content }
output "value" { value = terraform_data.x.output }`, "local")
		key, err := tfdeploy.GenerateKey()
		s.must(err)
		s.write("key", key.Reveal())
		s.settings["approved_plans"] = fmt.Appendf(nil, `{"dir": %q, "key_file": %q}`, s.path("plans"), s.path("key"))
		planner, deployer, ctx := s.start(), s.start(), t.Context()
		dryRun := func(value string, hosts ...string) {
			t.Helper()
			s.write("value", value)
			for _, target := range s.answer(planner.DryRun(ctx, s.request(hosts...))).GetTargets() {
				if target.GetStatus() != "ready" || !strings.HasPrefix(target.GetDetails()["digest"], "sha256:") {
					t.Fatalf("the dry-run gave %v", target)
				}
			}
		}
		refused := func(code codes.Code, hosts []string, parts ...string) {
			t.Helper()
			_, err := deployer.Deploy(ctx, s.request(hosts...))
			wantFailure(t, err, code, parts...)
		}
		deploy := func() {
			t.Helper()
			want := map[string]string{"value": "approved", "a.value": "approved", "b.value": "approved"}
			if diff := cmp.Diff(want, s.answer(deployer.Deploy(ctx, s.request("a", "b"))).GetOutputs()); diff != "" {
				t.Fatal(diff)
			}
		}

		dryRun("first", "a", "b")
		dryRun("other", "a")
		refused(codes.Aborted, []string{"a"}, "plan_mismatch", "two dry-runs differ")

		// One new dry-run is enough, also for the batch that was never reached and whose plan now differs. One that agrees is no rival.
		dryRun("approved", "a", "b")
		dryRun("approved", "b")
		s.write("value", "edited since")
		refused(codes.Aborted, []string{"a", "unplanned"}, "plan_mismatch", "failed: unplanned\nskipped, never started: a")

		s.must(os.CopyFS(s.path("before"), os.DirFS(s.path("plans"))))
		s.states.SetLock("b", "held", "someone")
		refused(codes.Unavailable, []string{"a", "b"}, "state_locked", "applied: a\nfailed: b")
		if state := string(s.states.State("a")); !strings.Contains(state, "approved") {
			t.Fatalf("another plan was applied: %s", state)
		}
		// As if the plugin had died before it could note that a's plan is used.
		s.must(errors.Join(os.RemoveAll(s.path("plans")), os.Rename(s.path("before"), s.path("plans"))))
		s.states.SetLock("b", "", "")
		s.write("value", "approved")
		deploy()
		if left, _ := filepath.Glob(s.path("plans/*")); len(left) != 3 {
			t.Errorf("want two records and the lock, got %q", left)
		}

		writes := s.states.Writes()
		deploy() // as after a crash of manent
		s.write("value", "edited again")
		refused(codes.Aborted, []string{"a"}, "plan_mismatch", "applied already")
		if s.states.Writes() != writes {
			t.Error("a used plan has let a state be written")
		}
	})
}

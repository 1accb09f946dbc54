package durable_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestSubmitPinsTheHashAndIsIdempotent(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t), "")
	bytes, err := os.ReadFile(s.artifact)
	s.must(err)
	r := s.release("r1", "a")
	var submitters sync.WaitGroup
	for range 3 {
		submitters.Go(func() {
			if _, err := s.trySubmit(r); err != nil {
				t.Error(err)
			}
		})
	}
	submitters.Wait()
	r.By = "someone else"
	again := s.submit(r)
	equal(t, again.By+" "+again.Artifact.SHA256, fmt.Sprintf("ci %x", sha256.Sum256(bytes)))

	for _, change := range []func(*durable.Release){
		func(r *durable.Release) { r.Request.Tenant = "acme" },
		func(r *durable.Release) { r.Request.Artifact.Version = "2" },
		func(r *durable.Release) { r.Request.Params.ClaimState = true },
		func(r *durable.Release) { r.ApprovePlan = true },
	} {
		other := r
		change(&other)
		_, err = s.trySubmit(other)
		wantError(t, err, tfdeploy.CodeInvalidRequest, "request differs", "new ID")
	}
	s.must(os.Rename(testkit.Archive(t, testkit.Tofu(t).Module(t, "http", module+"# changed")), s.artifact))
	_, err = s.trySubmit(r)
	wantError(t, err, tfdeploy.CodeInvalidRequest, "hash differs")
	history, err := s.client.History(t.Context(), durable.HistoryOptions{})
	s.must(err)
	equal(t, len(history), 1)
}

func TestSubmitStoresNothingThatItRefuses(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t), "")
	for _, c := range []struct {
		want  string
		spoil func(*durable.Release)
	}{
		{"ID", func(r *durable.Release) { r.ID = "r/1" }},
		{"is a directory", func(r *durable.Release) { r.Request.Artifact.Source = s.Dir }},
		{"is a directory", func(r *durable.Release) { r.Request.Artifact.Source, r.Request.Artifact.FS = "", os.DirFS(s.Dir) }},
		{"needs the confirmation shop/prod", func(r *durable.Release) { r.Request.Operation.Retire = true }},
		{"this request is for shop/prod", func(r *durable.Release) { r.Request.Operation = tfdeploy.Operation{Retire: true, Confirm: "shop/test"} }},
		{`no target "b"`, func(r *durable.Release) { r.Request.Operation.Hosts = []string{"b"} }},
		{"no wave selects", func(r *durable.Release) { r.Rollout.Waves = waves("z") }},
		{"source holds a credential", func(r *durable.Release) { r.Request.Artifact.Source = "http://hunter2@127.0.0.1:1/a.tgz" }},
		{"source holds a credential", func(r *durable.Release) { r.Request.Artifact.Source = s.state.URL + "/a.tgz?X-Amz-Signature=hunter2" }},
		{"backend.password holds", func(r *durable.Release) { r.Request.Params.Backend["password"] = "hunter2" }},
		{"backend.address holds", func(r *durable.Release) { r.Request.Params.Backend["address"] = "http://me:hunter2@{host}.localhost/" }},
		{"backend.conn_str holds", func(r *durable.Release) { r.Request.Params.Backend["conn_str"] = "host=localhost password=hunter2" }},
		{"plain_env.DB holds", func(r *durable.Release) {
			r.Request.Params.PlainEnv = map[string]string{"DB": "postgres://me:hunter2@localhost"}
		}},
		{"probe's url holds", func(r *durable.Release) {
			r.Rollout.Health.Probes = []rollout.Probe{{URL: "{outputs.url}/?token=hunter2"}}
		}},
	} {
		r := s.release("r1", "a")
		c.spoil(&r)
		_, err := s.trySubmit(r)
		wantError(t, err, tfdeploy.CodeInvalidRequest, c.want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the credential is in: %v", err)
		}
	}
	_, err := s.client.Status(t.Context(), "r1")
	wantError(t, err, tfdeploy.CodeInvalidRequest, `no release "r1"`)
}

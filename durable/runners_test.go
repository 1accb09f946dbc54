package durable_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// A runner takes a release to its end. It says yes after the wave "yes", no after "no", and nothing after any other.
type runner func(s *site, r durable.Release, gates []rollout.Gate, servers rollout.Servers) *tfdeploy.Result

func inProcess(s *site, r durable.Release, gates []rollout.Gate, servers rollout.Servers) *tfdeploy.Result {
	opts := []rollout.Option{rollout.WithServers(servers), rollout.WithApprover(rollout.ApproverFunc(func(ctx context.Context, at rollout.Checkpoint) error {
		switch at.Stage.Wave {
		case "yes":
			return nil
		case "no":
			return errors.New("not today")
		}
		<-ctx.Done()
		return ctx.Err()
	}))}
	for _, gate := range gates {
		opts = append(opts, rollout.WithGate(gate))
	}
	schedule, err := rollout.Schedule(r.Request, r.Rollout, opts...)
	if err != nil {
		return &tfdeploy.Result{Errors: tfdeploy.Errors(err)}
	}
	deployer, err := s.newWorker("one").Deployer.With(tfdeploy.WithSchedule(schedule))
	s.must(err)
	result, _ := deployer.Deploy(s.Context(), r.Request) // The result has the errors.
	return result
}

func onAWorker(s *site, r durable.Release, gates []rollout.Gate, servers rollout.Servers) *tfdeploy.Result {
	s.submit(r)
	s.start("one", func(w *durable.Worker) { w.Gates, w.Servers, w.Tries = gates, servers, 1 })
	return &s.awaitThat(r.ID, "its end", func(status *durable.Status) bool {
		if status.Wait != nil && status.Wait.After == "yes" {
			s.ok(s.client.Approve(s.Context(), r.ID, durable.Answer{}))
		} else if status.Wait != nil && status.Wait.After == "no" {
			s.ok(s.client.Reject(s.Context(), r.ID, durable.Answer{Reason: "not today"}))
		}
		return !status.Finished.IsZero()
	}).Result
}

// readings is a gate that is red for each R, panics for each P, and is green otherwise.
func readings(colours string) rollout.Gate {
	return rollout.GateFunc(func(context.Context, rollout.Checkpoint) error {
		colour := colours[:min(1, len(colours))]
		switch colours = colours[len(colour):]; colour {
		case "R":
			return errors.New("errors are up")
		case "P":
			panic("a bug")
		}
		return nil
	})
}

func TestRolloutsOnBothRunners(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	health := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/one/b" && r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	t.Cleanup(health.Close)
	const stopped = "a=skipped b=applied"
	tolerant := rollout.Health{Interval: rollout.Duration(50 * time.Millisecond), FailuresToStop: 2}
	// The first wave has b, and the second has a.
	for name, c := range map[string]struct {
		wave     string
		config   rollout.Config
		bake     time.Duration
		colours  string
		fails    bool
		statuses string
		code     tfdeploy.Code
		words    string
	}{
		"a yes goes on":        {wave: "yes", config: rollout.Config{ApprovalsBetween: []string{"yes"}}, statuses: "a=applied b=applied"},
		"a no stops":           {wave: "no", config: rollout.Config{ApprovalsBetween: []string{"no"}}, statuses: stopped, code: tfdeploy.CodeRejected, words: "not today"},
		"silence is a no":      {wave: "w", config: rollout.Config{ApprovalsBetween: []string{"w"}, ApprovalTimeout: 1}, statuses: stopped, code: tfdeploy.CodeRejected},
		"one red is tolerated": {wave: "w", config: rollout.Config{Health: tolerant}, bake: 2 * time.Second, colours: "R", statuses: "a=applied b=applied"},
		"reds in a row stop":   {wave: "w", config: rollout.Config{Health: tolerant}, bake: time.Hour, colours: "RGRR", statuses: stopped, code: tfdeploy.CodeGateFailed, words: "in a row: 2"},
		"a panic stops":        {wave: "w", config: rollout.Config{Health: tolerant}, bake: time.Hour, colours: "P", statuses: stopped, code: tfdeploy.CodeGateFailed, words: "a bug"},
		"a failed stage stops": {wave: "w", fails: true, statuses: "a=skipped b=failed", code: tfdeploy.CodeApplyFailed},
		"a login page is red": {
			wave: "w", config: rollout.Config{Health: rollout.Health{Probes: []rollout.Probe{{URL: health.URL + "/{outputs.names}/{host}"}}}},
			statuses: "a=applied b=applied", code: tfdeploy.CodeGateFailed, words: "/one/a: it redirects",
		},
	} {
		for on, run := range map[string]runner{"in process": inProcess, "on a worker": onAWorker} {
			t.Run(name+" "+on, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, testkit.Tofu(t), "")
				r := s.release("r1", "a", "b")
				r.Rollout = c.config
				r.Rollout.Waves = []rollout.Wave{{Name: c.wave, Select: "wave=b", Bake: rollout.Duration(c.bake)}, {Name: "rest", Select: "wave=a"}}
				if c.fails {
					s.set("fail-b")
				}
				var gates []rollout.Gate
				if c.colours != "" {
					gates = append(gates, readings(c.colours))
				}
				result := run(s, r, gates, rollout.Servers{})
				equal(t, statuses(&durable.Status{Result: *result}), c.statuses)
				if c.code != "" {
					wantError(t, result.Err(), c.code, c.words)
					return
				}
				s.must(result.Err())
				equal(t, []string{result.Outputs["names"], result.Outputs["b.peers"]}, []string{"one", `["b1","b2"]`})
			})
		}
	}
}

package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// A trial runs a rollout of eu-a and us-a without an engine or real time, and logs what happens when.
type trial struct {
	elapsed time.Duration
	log     []string
	outputs map[string]string
	fail    error
}

func (r *trial) Now() time.Time                           { return time.Unix(0, 0).Add(r.elapsed) }
func (r *trial) Sleep(_ context.Context, d time.Duration) { r.elapsed += d }
func (r *trial) note(what string)                         { r.log = append(r.log, fmt.Sprint(r.elapsed, " ", what)) }

func (r *trial) deploy(_ context.Context, stage ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error) {
	host := stage[0].Hosts[0]
	r.note(host)
	return []tfdeploy.TargetResult{{Host: host, Status: tfdeploy.StatusApplied, Outputs: r.outputs}}, r.fail
}

func (r *trial) run(ctx context.Context, cfg rollout.Config, opts ...rollout.Option) error {
	schedule, err := rollout.Schedule(fleet("eu-a", "us-a"), cfg, opts...)
	if err != nil {
		return err
	}
	return schedule(ctx, fleet("eu-a", "us-a"), r.deploy)
}

// gate reads red for each R of colours, and green otherwise.
func (r *trial) gate(colours string) rollout.Option {
	return rollout.WithGate(rollout.GateFunc(func(context.Context, rollout.Checkpoint) error {
		colour := "G"
		if colours != "" {
			colour, colours = colours[:1], colours[1:]
		}
		if r.note(colour); colour == "R" {
			return errors.New("errors are up")
		}
		return nil
	}))
}

func (r *trial) want(t *testing.T, log string) {
	t.Helper()
	if diff := cmp.Diff(log, strings.Join(r.log, ", ")); diff != "" {
		t.Error(diff)
	}
}

func canary(t *testing.T, bake, more string) rollout.Config {
	return config(t, `{"waves": [{"name": "canary", "select": "region=eu", "bake": "`+bake+`"}, {"name": "rest", "select": "region=us"}]`+more+`}`)
}

func TestEveryStageBakes(t *testing.T) {
	t.Parallel()
	var r trial
	cfg := config(t, `{"waves": [{"name": "w", "by": "region", "bake": "24h"}], "approvalsBetween": ["w"]}`)
	err := r.run(t.Context(), cfg, rollout.WithClock(&r),
		rollout.WithApprover(rollout.ApproverFunc(func(context.Context, rollout.Checkpoint) error { return nil })),
		rollout.WithEvents(func(e rollout.Event) {
			if !e.Until.IsZero() {
				r.note(fmt.Sprintf("%s %d/%d for %s", e.Kind, e.Stage.Number, e.Stages, e.Until.Sub(r.Now())))
			}
		}))
	if err != nil {
		t.Fatal(err)
	}
	r.want(t, "0s eu-a, 0s bake 1/2 for 24h0m0s, 24h0m0s us-a, 24h0m0s bake 2/2 for 24h0m0s, 48h0m0s approval 2/2 for 72h0m0s")
}

func TestReadings(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		toStop       int
		colours, log string
		passes       bool
	}{
		"green":                  {0, "", "10s G, 20s G, 30s G, 35s G, 35s us-a, 35s G", true},
		"one red stops":          {0, "GR", "10s G, 20s R", false},
		"only reds in a row":     {2, "RGRG", "10s R, 20s G, 30s R, 35s G, 35s us-a, 35s G", true},
		"two reds in a row":      {2, "GRR", "10s G, 20s R, 30s R", false},
		"the last must be green": {9, "GGGR", "10s G, 20s G, 30s G, 35s R", false},
	} {
		t.Run(name, func(t *testing.T) {
			var r trial
			cfg := canary(t, "35s", fmt.Sprintf(`, "health": {"failuresToStop": %d}`, c.toStop))
			err := r.run(t.Context(), cfg, rollout.WithClock(&r), r.gate(c.colours))
			if !c.passes {
				wantError(t, err, tfdeploy.CodeGateFailed, "canary", "errors are up")
			} else if err != nil {
				t.Error(err)
			}
			r.want(t, "0s eu-a, "+c.log)
		})
	}
}

func TestAFailedStageStopsTheRollout(t *testing.T) {
	t.Parallel()
	r := trial{fail: &tfdeploy.Error{Code: tfdeploy.CodeApplyFailed}}
	wantError(t, r.run(t.Context(), canary(t, "1h", ""), rollout.WithClock(&r)), tfdeploy.CodeApplyFailed)
	r.want(t, "0s eu-a")
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	silent := func(ctx context.Context, _ rollout.Checkpoint) error { <-ctx.Done(); return ctx.Err() }
	for name, c := range map[string]struct {
		config   string
		approver rollout.ApproverFunc
		words    string
	}{
		"a no":           {"", func(_ context.Context, at rollout.Checkpoint) error { return errors.New("not " + at.Targets[0].Host) }, "not eu-a"},
		"silence":        {"", silent, "within 72h"},
		"a shorter wait": {`, "approvalTimeout": "5m"`, silent, "within 5m"},
		"a late yes":     {"", func(ctx context.Context, _ rollout.Checkpoint) error { <-ctx.Done(); return nil }, "within 72h"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r trial
				err := r.run(t.Context(), canary(t, "0s", `, "approvalsBetween": ["canary"]`+c.config), rollout.WithApprover(c.approver))
				wantError(t, err, tfdeploy.CodeRejected, c.words)
				r.want(t, "0s eu-a")
			})
		})
	}
	var r trial
	wantError(t, r.run(t.Context(), canary(t, "0s", `, "approvalsBetween": ["canary"]`)), tfdeploy.CodeInvalidRequest, "nobody to ask")
	r.want(t, "")
}

func TestCancelEndsABakeAndIsNoRedReading(t *testing.T) {
	t.Parallel()
	for _, gates := range [][]rollout.Option{nil, {rollout.WithGate(rollout.GateFunc(func(ctx context.Context, _ rollout.Checkpoint) error { return ctx.Err() }))}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			start := time.Now()
			time.AfterFunc(time.Hour, cancel)
			err := new(trial).run(ctx, canary(t, "24h", ""), gates...)
			wantError(t, err, tfdeploy.CodeCanceled)
			if waited := time.Since(start); !tfdeploy.Retryable(err) || waited != time.Hour {
				t.Errorf("after %s: %+v", waited, err)
			}
		})
	}
}

func TestProbes(t *testing.T) {
	t.Parallel()
	asked := make(chan string, 20)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.RequestURI
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/login?key=hunter2", http.StatusFound)
		case "/same":
			if r.URL.RawQuery == "" {
				http.Redirect(w, r, "/same?again", http.StatusFound)
			}
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/down":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	outputs := map[string]string{"url": server.URL, "address": address, "odd": "a/b?c=d&e #{host}", "dots": "..", "elsewhere": address + "/x?"}
	for _, c := range []struct {
		url          string
		status       int
		first, wrong string
	}{
		{url: "{outputs.url}/{application}/{environment}/{artifact}/{host}/{labels.az}", first: "/shop/prod/net/eu-a/a"},
		{url: "https://{outputs.address}/{outputs.odd}/{outputs.dots}?q={outputs.odd}", first: "/a%2Fb%3Fc=d&e%20%23%7Bhost%7D/%2E%2E?q=a%2Fb%3Fc%3Dd%26e+%23%7Bhost%7D"},
		{url: "{outputs.url}/same", first: "/same"},
		{url: "{outputs.url}/loop", first: "/loop", wrong: "redirects 10 times"},
		{url: "{outputs.url}/moved", first: "/moved", wrong: "redirects to another path, " + server.URL + "/login;"},
		{url: "{outputs.url}/moved", status: 302, first: "/moved"},
		{url: "{outputs.url}/down", status: 503, first: "/down"},
		{url: "https://me:hunter2@{outputs.address}/down?key=hunter2", first: "/down?key=hunter2", wrong: "eu-a: GET " + server.URL + "/down: status 503, not 200"},
		{url: "https://{outputs.elsewhere}/", wrong: "no host name or port"},
		{url: "{outputs.url}/{outputs.absent}", wrong: `the output "absent"`},
	} {
		r := trial{outputs: outputs}
		cfg := rollout.Config{Health: rollout.Health{Probes: []rollout.Probe{{URL: c.url, ExpectStatus: c.status}}}}
		err := r.run(t.Context(), cfg, rollout.WithHTTPClient(server.Client()))
		if c.wrong != "" {
			wantError(t, err, tfdeploy.CodeGateFailed, c.wrong)
		}
		first := ""
		for i := range len(asked) {
			if uri := <-asked; i == 0 {
				first = uri
			}
		}
		if first != c.first || (err != nil) != (c.wrong != "") || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s asked for %q, want %q: %v", c.url, first, c.first, err)
		}
	}

	server.Close()
	cfg := rollout.Config{Health: rollout.Health{Probes: []rollout.Probe{{URL: server.URL + "/?key=hunter2"}}}}
	if err := new(trial).run(t.Context(), cfg); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a closed server gave: %v", err)
	}
}

package durable_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestGatesOnBothRunners(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	alertmanager := testkit.Alertmanager(t)
	alertmanager.Fire(t, map[string]string{"alertname": "Slow", "severity": "warning"})
	up := rollout.Servers{PrometheusURL: testkit.Prometheus(t), AlertmanagerURL: alertmanager.URL}
	down := rollout.Servers{PrometheusURL: fmt.Sprint("http://127.0.0.1:", testkit.FreePort(t))}
	missing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(missing.Close)
	metric := func(query string) []rollout.Metric {
		return []rollout.Metric{{Name: "errors", Query: query, Max: new(0.5)}}
	}
	alerts := func(severity string) *rollout.Alerts {
		return &rollout.Alerts{BlockOn: []string{"severity=" + severity}}
	}

	// One stage has a and then b, as two batches. Metrics and alerts are read only after both.
	for name, c := range map[string]struct {
		health  rollout.Health
		servers rollout.Servers
		broken  bool
		built   string
		code    tfdeploy.Code
		words   string
	}{
		"green":     {health: rollout.Health{Metrics: metric("vector(0)"), Alerts: alerts("critical")}, servers: up, built: "a b"},
		"no data":   {health: rollout.Health{Metrics: metric("errors")}, servers: up, built: "a b", code: tfdeploy.CodeGateFailed, words: "no data"},
		"an alert":  {health: rollout.Health{Alerts: alerts("warning")}, servers: up, built: "a b", code: tfdeploy.CodeGateFailed, words: `"Slow" is active`},
		"down":      {health: rollout.Health{Metrics: metric("0")}, servers: down, built: "a b", code: tfdeploy.CodeGateFailed, words: "Prometheus did not"},
		"no server": {health: rollout.Health{Alerts: alerts("critical")}, servers: down, code: tfdeploy.CodeInvalidRequest, words: "alertmanager_url"},
		"a red batch": {
			health: rollout.Health{Probes: []rollout.Probe{{URL: missing.URL + "/{host}"}}}, built: "a", code: tfdeploy.CodeGateFailed, words: "batch 1",
		},
		"a later batch cannot be planned": {broken: true, code: tfdeploy.CodePlanFailed},
	} {
		for on, run := range map[string]runner{"in process": inProcess, "on a worker": onAWorker} {
			t.Run(name+" "+on, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, testkit.Tofu(t), "")
				r := s.release("r1", "a", "b")
				r.Rollout = rollout.Config{Waves: []rollout.Wave{{Name: "w", BatchBake: new(rollout.Duration(0))}}, Health: c.health}
				if c.broken {
					r.Request.Artifact.Source = testkit.Archive(t, testkit.Tofu(t).Module(t, "http", module+`output "only_a" { value = regex("a", var.host) }`))
				}
				result := run(s, r, nil, c.servers)
				equal(t, s.logged("built"), c.built)
				if c.built == "a" {
					equal(t, statuses(&durable.Status{Result: *result}), "a=applied b=skipped")
				}
				if c.code != "" {
					wantError(t, result.Err(), c.code, c.words)
				} else {
					s.must(result.Err())
				}
			})
		}
	}
}

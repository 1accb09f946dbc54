package rollout_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// readOnce runs req region by region, and so reads each stage's health once.
func readOnce(t *testing.T, req tfdeploy.Request, health rollout.Health, servers rollout.Servers) error {
	t.Helper()
	schedule, err := rollout.Schedule(req, rollout.Config{Waves: []rollout.Wave{{Name: "w", By: "region"}}, Health: health}, rollout.WithServers(servers))
	if err != nil {
		t.Fatal(err)
	}
	return schedule(t.Context(), req, new(trial).deploy)
}

func wantReading(t *testing.T, err error, red string) {
	t.Helper()
	if red != "" {
		wantError(t, err, tfdeploy.CodeGateFailed, red)
	} else if err != nil {
		t.Error(err)
	}
}

func fraction(query string) rollout.Health {
	return rollout.Health{Metrics: []rollout.Metric{{Name: "errors", Query: query, Min: new(0.0), Max: new(1.0)}}}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	servers := rollout.Servers{PrometheusURL: testkit.Prometheus(t) + "/"}
	for query, red := range map[string]string{
		`vector(0)`:                 "",
		`1`:                         "",
		`vector(1.5)`:               "1.5, above max 1",
		`-1`:                        "-1, below min 0",
		`vector(1) / 0`:             "+Inf, above max",
		`vector(0) / 0`:             "NaN",
		`errors{region="{region}"}`: `no data, for errors{region="eu"}`,
		`{application}_errors`:      `no data, for shop_errors`,
		`errors or vector(0)`:       "",
		`errors[1m]`:                "neither a number nor",
		`sum(`:                      "parse error",
		`vector(0) or label_replace(vector(2), "pod", "x", "", "")`:                                       `{pod="x"} is 2`,
		`label_replace(vector(0), "z", "{az}", "", "") unless label_replace(vector(0), "z", "b", "", "")`: `no data`,
	} {
		t.Run(query, func(t *testing.T) { wantReading(t, readOnce(t, fleet("eu-a", "eu-b"), fraction(query), servers), red) })
	}

	// Prometheus itself says what it read: the value comes back as a label of a series above max.
	for _, value := range []string{`e"u`, `e'u`, "e`u", `e\u`, `.*`, `$1`, `a|b`, `"} or vector(0) #`, "é\n{az}"} {
		req := fleet("eu-a")
		req.Targets[0].Labels["region"] = value
		for _, quoted := range []string{`"{region}"`, `'{region}'`, "`{region}`"} {
			labeled := `label_replace(vector(2), "in", ` + quoted + `, "", "")`
			wantReading(t, readOnce(t, req, fraction(labeled), servers), "{in="+strconv.Quote(value)+"} is 2")
			wantReading(t, readOnce(t, req, fraction(`label_replace(`+labeled+`, "same", "yes", "in", `+quoted+`)`), servers), `same="yes"`)
			other := `label_replace(label_replace(vector(2), "in", "a", "", ""), "same", "yes", "in", ` + quoted + `)`
			wantReading(t, readOnce(t, req, fraction(other), servers), `{in="a"} is 2`)
		}
	}
	req := fleet("e.u-a")
	wantReading(t, readOnce(t, req, fraction("x{a=~'{region}\\\\d{2}', b!~ `{region}`, c=\"{region}\"} # it's {host}"), servers),
		`no data, for x{a=~"e\\.u\\d{2}", b!~ "e\\.u", c="e.u"}`)
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	server := testkit.Alertmanager(t)
	server.Silence(t, "silenced")
	for name, c := range map[string]struct{ labels, red string }{
		"everywhere":      {"", "stage 1"},
		"later region":    {"application=shop region=us", "stage 2"},
		"zone":            {"app=shop region=eu az=b", "stage 1"},
		"another zone":    {"region=us az=b", ""},
		"another region":  {"region=ap", ""},
		"another app":     {"app=blog", ""},
		"application won": {"application=blog app=shop", ""},
		"one condition":   {"severity=warning", ""},
		"silenced":        {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			labels := map[string]string{"alertname": name, "severity": "critical"}
			for label := range strings.FieldsSeq(c.labels) {
				key, value, _ := strings.Cut(label, "=")
				labels[key] = value
			}
			server.Fire(t, labels)
			health := rollout.Health{Alerts: &rollout.Alerts{BlockOn: []string{"severity = critical", "alertname=" + name}}}
			wantReading(t, readOnce(t, fleet("eu-a", "eu-b", "us-a"), health, rollout.Servers{AlertmanagerURL: server.URL}), c.red)
		})
	}
}

func TestServersBehindAPassword(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		server string
		health rollout.Health
	}{
		"Prometheus":   {testkit.Prometheus(t), fraction("1")},
		"Alertmanager": {testkit.Alertmanager(t).URL, rollout.Health{Alerts: &rollout.Alerts{}}},
	} {
		behind, _ := url.Parse(c.server)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch _, password, _ := r.BasicAuth(); password {
			case "secret-right":
				http.StripPrefix("/below", httputil.NewSingleHostReverseProxy(behind)).ServeHTTP(w, r)
			case "secret-expired":
				fmt.Fprint(w, "<html>Log in</html>")
			default:
				http.Error(w, password, http.StatusUnauthorized)
			}
		}))
		t.Cleanup(proxy.Close)
		for address, red := range map[string]string{
			"secret-right@" + proxy.Listener.Addr().String():           "",
			"secret-wrong@" + proxy.Listener.Addr().String():           "401",
			"secret-expired@" + proxy.Listener.Addr().String():         name + " did not",
			fmt.Sprint("secret-right@127.0.0.1:", testkit.FreePort(t)): "refused",
		} {
			address = "http://secret-user:" + address + "/below?token=secret-query"
			err := readOnce(t, fleet("eu-a"), c.health, rollout.Servers{PrometheusURL: address, AlertmanagerURL: address})
			if wantReading(t, err, red); strings.Contains(fmt.Sprint(err), "secret-") {
				t.Errorf("%s shows a credential: %v", name, err)
			}
		}
	}
}

func TestHealthThatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	metric := func(query string) string {
		return fmt.Sprintf(`{"health": {"metrics": [{"name": "m", "max": 1, "query": %q}]}}`, query)
	}
	for text, words := range map[string]string{
		metric(`up`):                  "rollout.prometheus_url",
		`{"health": {"alerts": {}}}`:  "rollout.alertmanager_url",
		metric(`up > {region}`):       "outside quotes",
		metric(`up{a="{host}"}`):      "unknown placeholder {host}",
		metric(`up{a="{az}"}`):        `no label "az"`,
		metric(`up{a="b}`):            "not closed",
		metric(`up{a=~"\d"}`):         "unknown escape",
		metric("up{a=~`\\{region}`}"): "backslash",
		`{"health": {"metrics": [{"name": "m", "query": "up"}]}}`:                     "min, max or both",
		`{"health": {"metrics": [{"name": "m", "query": "up", "min": 2, "max": 1}]}}`: "above max",
		`{"health": {"alerts": {"blockOn": ["a!=b"]}}}`:                               "one k=v",
		`{"health": {"alerts": {"blockOn": ["a=\"b\""]}}}`:                            "one k=v",
		`{"health": {"alerts": {"blockOn": ["a=b,c=d"]}}}`:                            "one k=v",
		`{"waves": [{"name": "w", "batchBake": "25h"}]}`:                              "batchBake is 25h",
		`{"waves": [{"name": "w", "maxUnavailable": 0}]}`:                             `"w": maxUnavailable`,
		`{"regions": ["eu", "eu"]}`:                                                   "twice",
	} {
		_, err := rollout.Schedule(fleet("eu"), config(t, text))
		wantError(t, err, tfdeploy.CodeInvalidRequest, words)
	}
	for _, address := range []string{"prometheus:9090", "http://secret:1/2@host", "http://user:secret%@host"} {
		err := rollout.Servers{PrometheusURL: address}.Validate(rollout.Health{})
		if wantError(t, err, tfdeploy.CodeInvalidRequest, "prometheus_url must be"); strings.Contains(err.Error(), "secret") {
			t.Error(err)
		}
	}
}

package rollout

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
)

// Servers are where metrics and alerts are read. They belong to a machine, not
// to a release. A URL may hold a user and a password, which no message shows.
type Servers struct {
	PrometheusURL   string `json:"prometheus_url,omitempty"`
	AlertmanagerURL string `json:"alertmanager_url,omitempty"`
}

// Validate refuses a URL that is not well formed, and the lack of one that h needs.
func (s Servers) Validate(h Health) error {
	var wrong mistakes
	wrong.checkServer("prometheus_url", s.PrometheusURL, "health.metrics", len(h.Metrics) > 0)
	wrong.checkServer("alertmanager_url", s.AlertmanagerURL, "health.alerts", h.Alerts != nil)
	return wrong.err()
}

func (m *mistakes) checkServer(key, text, user string, needed bool) {
	if text == "" {
		if needed {
			m.add("%s needs rollout.%s, which this machine's settings lack; nothing was applied", user, key)
		}
		return
	}
	// After a password with a slash in it, the user would be taken for the host, which errors show.
	if address, err := parseURL(text); err != nil || strings.Contains(address.EscapedPath()+address.RawQuery+address.Fragment, "@") {
		m.add("%s must be a well-formed http or https URL, with any user and password percent-encoded", key)
	}
}

// Gates returns the probes, metrics and alerts as gates, for a runner that reads
// its gates itself. [Schedule] needs no such call. A nil client is [http.DefaultClient].
func (h Health) Gates(servers Servers, client *http.Client) ([]Gate, error) {
	if err := servers.Validate(h); err != nil {
		return nil, err
	}
	client = cmp.Or(client, http.DefaultClient)
	var gates []Gate
	for _, p := range h.Probes {
		gates = append(gates, GateFunc(func(ctx context.Context, at Checkpoint) error { return p.check(ctx, client, at.Request, at.Targets) }))
	}
	for _, m := range h.Metrics {
		gates = append(gates, serverGate{servers.PrometheusURL, client, m.check})
	}
	if h.Alerts != nil {
		gates = append(gates, serverGate{servers.AlertmanagerURL, client, h.Alerts.check})
	}
	return gates, nil
}

// A serverGate asks about whole regions or zones, so it has nothing to say of a batch.
type serverGate struct {
	address string
	client  *http.Client
	check   func(context.Context, *http.Client, *url.URL, Checkpoint) error
}

func (g serverGate) Check(ctx context.Context, at Checkpoint) error {
	if at.Stage.Batch > 0 {
		return nil
	}
	address, err := parseURL(g.address)
	if err != nil {
		return err
	}
	return g.check(ctx, g.client, address, at)
}

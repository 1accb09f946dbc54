package rollout

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/manent-deployer/tfdeploy"
)

func (m Metric) validate(req tfdeploy.Request) error {
	finite := func(bound *float64) bool { return bound == nil || !math.IsNaN(*bound) && !math.IsInf(*bound, 0) }
	switch {
	case m.Name == "" || strings.TrimSpace(m.Query) == "":
		return errors.New("it needs a name and a query")
	case m.Min == nil && m.Max == nil:
		return errors.New("it needs min, max or both")
	case !finite(m.Min) || !finite(m.Max):
		return errors.New("min and max must be finite numbers")
	case m.Min != nil && m.Max != nil && *m.Min > *m.Max:
		return fmt.Errorf("min is %g, which is above max, %g", *m.Min, *m.Max)
	}
	for _, p := range placesOf(req.Targets) {
		if _, err := expandQuery(m.Query, req, p); err != nil {
			return err
		}
	}
	return nil
}

// check asks each distinct query of the stage's places once.
func (m Metric) check(ctx context.Context, client *http.Client, address *url.URL, at Checkpoint) error {
	connection, err := api.NewClient(api.Config{Address: address.String(), Client: client})
	if err != nil {
		return withoutURL(err)
	}
	var problems []error
	asked := map[string]bool{}
	for _, p := range at.places() {
		query, err := expandQuery(m.Query, at.Request, p)
		if err != nil {
			return fmt.Errorf("metric %q: %w", m.Name, err)
		} else if asked[query] {
			continue
		}
		asked[query] = true
		answer, err := ask(ctx, prometheus.NewAPI(connection), query)
		if err != nil { // The other places would wait as long for the same.
			problems = append(problems, fmt.Errorf("metric %q: Prometheus did not answer the query: %w", m.Name, withoutURL(err)))
			break
		}
		if err := m.judge(answer); err != nil {
			problems = append(problems, fmt.Errorf("metric %q: %w, for %s", m.Name, err, query))
		}
	}
	return joinFirst(problems)
}

func ask(ctx context.Context, server prometheus.API, query string) (model.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, _, _, err := server.Query(ctx, query, time.Time{}) // Without a time, the server's clock counts.
	return answer, err
}

// judge wants every series within the bounds.
func (m Metric) judge(answer model.Value) error {
	var series model.Vector
	switch answer := answer.(type) {
	case *model.Scalar:
		series = model.Vector{{Value: answer.Value}}
	case model.Vector:
		series = answer
	default:
		return errors.New("the result is neither a number nor an instant vector")
	}
	if len(series) == 0 {
		return errors.New("there is no data")
	}
	for _, sample := range series {
		subject := "the value"
		if len(sample.Metric) > 0 {
			subject += " of " + sample.Metric.String()
		}
		switch value := float64(sample.Value); {
		case sample.Histogram != nil:
			return fmt.Errorf("%s is a histogram, not a number", subject)
		case math.IsNaN(value):
			return fmt.Errorf("%s is NaN", subject)
		case m.Min != nil && value < *m.Min:
			return fmt.Errorf("%s is %g, below min %g", subject, value, *m.Min)
		case m.Max != nil && value > *m.Max:
			return fmt.Errorf("%s is %g, above max %g", subject, value, *m.Max)
		}
	}
	return nil
}

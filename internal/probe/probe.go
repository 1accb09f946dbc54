// Package probe asks the health endpoints of a stage's targets.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/manent-deployer/tfdeploy"
)

const (
	timeout       = 10 * time.Second
	atOnce        = 16
	shownProblems = 10
)

// Probe has the fields of rollout.Probe.
type Probe struct {
	URL          string
	ExpectStatus int
}

// Validate finds what can be known to be wrong before there are outputs.
func (p Probe) Validate(req tfdeploy.Request) error {
	if p.ExpectStatus != 0 && (p.ExpectStatus < 100 || p.ExpectStatus > 599) {
		return fmt.Errorf("expectStatus is %d, but must be from 100 to 599", p.ExpectStatus)
	}
	for _, target := range req.Targets {
		if _, err := expand(p.URL, req, target, anyOutput); err != nil {
			return err
		}
	}
	return nil
}

// Check asks each distinct URL of the targets once. A nil client is the default one.
func (p Probe) Check(ctx context.Context, client *http.Client, req tfdeploy.Request, results []tfdeploy.TargetResult) error {
	targets := map[string]tfdeploy.Target{}
	for _, target := range req.Targets {
		targets[target.Host] = target
	}
	problems := make([]error, len(results))
	asked := map[string]bool{}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, result := range results {
		address, err := expand(p.URL, req, targets[result.Host], outputsOf(result))
		if err != nil {
			problems[i] = fmt.Errorf("%s: %w", result.Host, err)
		} else if !asked[address.String()] {
			asked[address.String()] = true
			group.Go(func() error {
				if err := p.get(ctx, *cmp.Or(client, http.DefaultClient), address); err != nil {
					problems[i] = fmt.Errorf("%s: GET %s: %w", result.Host, shown(address), err)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // The problems are kept in order instead.
	problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil })
	if more := len(problems) - shownProblems; more > 0 {
		problems = append(problems[:shownProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(problems...)
}

func (p Probe) get(ctx context.Context, client http.Client, address *url.URL) error {
	want := cmp.Or(p.ExpectStatus, http.StatusOK)
	if want/100 == 3 {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return withoutURL(err)
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	_ = response.Body.Close() // Only the status counts.
	if response.StatusCode != want {
		return fmt.Errorf("status %d, not %d", response.StatusCode, want)
	}
	return nil
}

// withoutURL drops the part of an error that repeats the URL with its query.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// shown leaves out the user and the query, which may be credentials.
func shown(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

package rollout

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
	"github.com/manent-deployer/tfdeploy/internal/callback"
)

const (
	requestTimeout = 10 * time.Second
	probesAtOnce   = 16
	maxRedirects   = 10
	shownProblems  = 10
)

// validate finds what can be known to be wrong before there are outputs.
func (p Probe) validate(req tfdeploy.Request) error {
	if p.ExpectStatus != 0 && (p.ExpectStatus < 100 || p.ExpectStatus > 599) {
		return fmt.Errorf("expectStatus is %d, but must be from 100 to 599", p.ExpectStatus)
	}
	for _, target := range req.Targets {
		if _, err := expandURL(p.URL, req, target, anyOutput); err != nil {
			return err
		}
	}
	return nil
}

// check asks each distinct URL of the targets once.
func (p Probe) check(ctx context.Context, client *http.Client, req tfdeploy.Request, results []tfdeploy.TargetResult) error {
	targets := map[string]tfdeploy.Target{}
	for _, target := range req.Targets {
		targets[target.Host] = target
	}
	problems := make([]error, len(results))
	asked := map[string]bool{}
	var group errgroup.Group
	group.SetLimit(probesAtOnce)
	for i, result := range results {
		address, err := expandURL(p.URL, req, targets[result.Host], outputsOf(result))
		if err != nil {
			problems[i] = fmt.Errorf("%s: %w", result.Host, err)
		} else if !asked[address.String()] {
			asked[address.String()] = true
			group.Go(func() error {
				// The client's transport may be the host's code.
				if err := callback.Run(ctx, func() error { return p.get(ctx, *client, address) }); err != nil {
					problems[i] = fmt.Errorf("%s: GET %s: %w", result.Host, shown(address), err)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // The problems are kept in order instead.
	return joinFirst(slices.DeleteFunc(problems, func(err error) bool { return err == nil }))
}

// joinFirst keeps the message of a large fleet short.
func joinFirst(problems []error) error {
	if more := len(problems) - shownProblems; more > 0 {
		problems = append(problems[:shownProblems], fmt.Errorf("and %d more", more))
	}
	return errors.Join(problems...)
}

func (p Probe) get(ctx context.Context, client http.Client, address *url.URL) error {
	want := cmp.Or(p.ExpectStatus, http.StatusOK)
	client.CheckRedirect = keepingPath(client.CheckRedirect)
	if want/100 == 3 {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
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

type redirectPolicy = func(next *http.Request, before []*http.Request) error

// keepingPath narrows a client's own policy. Another path is mostly a login page, which answers 200 whatever the health.
func keepingPath(own redirectPolicy) redirectPolicy {
	path := func(r *http.Request) string { return cmp.Or(r.URL.EscapedPath(), "/") }
	return func(next *http.Request, before []*http.Request) error {
		switch {
		case path(next) != path(before[0]):
			return fmt.Errorf("it redirects to another path, %s; probe that URL if it is the health check, or expect the redirect's status", shown(next.URL))
		case len(before) >= maxRedirects:
			return fmt.Errorf("it redirects %d times or more", maxRedirects)
		case own != nil:
			return own(next, before)
		}
		return nil
	}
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

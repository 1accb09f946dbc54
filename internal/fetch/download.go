package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/net/http/httpguts"
)

const maxRedirects = 10

// patience bounds how long a download keeps trying.
type patience struct {
	retries          int
	minWait, maxWait time.Duration
	stall            time.Duration // the longest silence from the server
}

var defaultPatience = patience{retries: 4, minWait: 250 * time.Millisecond, maxWait: 2 * time.Second, stall: 30 * time.Second}

func (t transfer) download(ctx context.Context, source string) (string, error) {
	request, err := t.request(ctx, source)
	if err != nil {
		return "", err
	}
	var sum string
	// Reading the body in here lets a failure halfway be retried too.
	request.SetResponseHandler(func(response *http.Response) (err error) {
		if err = checkStatus(response); err == nil {
			sum, err = t.save(ctx, response.Body, response.ContentLength)
		}
		_ = response.Body.Close() // it was only read
		return err
	})
	response, err := t.client().Do(request)
	if err != nil {
		return "", err
	}
	return sum, response.Body.Close()
}

func (t transfer) request(ctx context.Context, source string) (*retryablehttp.Request, error) {
	if _, err := parseURL(source); err != nil {
		return nil, err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	// Some servers label a .tgz as gzip-encoded, and net/http would then unpack it.
	request.Header.Set("Accept-Encoding", "identity")
	if !httpguts.ValidHeaderFieldValue(t.Authorization) {
		return nil, errors.New("the credential holds a line break or another control character")
	} else if t.Authorization != "" {
		request.Header.Set("Authorization", t.Authorization)
	}
	return request, nil
}

func (t transfer) client() *retryablehttp.Client {
	var client http.Client
	if t.Client != nil {
		client = *t.Client
	}
	if client.Transport == nil {
		client.Transport = cleanhttp.DefaultTransport()
	}
	client.Transport = watchfulTransport{client.Transport, t.patience.stall, t.HasSHA256}
	client.CheckRedirect = guardRedirects(client.CheckRedirect)
	return &retryablehttp.Client{
		HTTPClient:   &client,
		RetryMax:     t.patience.retries,
		RetryWaitMin: t.patience.minWait,
		RetryWaitMax: t.patience.maxWait,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return ctx.Err() == nil && (isTransient(err) || isClientTimeout(err)), nil
		},
		Backoff: func(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
			// Retry-After may ask for hours.
			return min(longest, retryablehttp.DefaultBackoff(shortest, longest, attempt, response))
		},
		ErrorHandler: func(_ *http.Response, err error, attempts int) (*http.Response, error) {
			if isClientTimeout(err) {
				err = transient{withoutURL(err)}
			}
			if err = withoutURL(err); attempts > 1 {
				err = fmt.Errorf("%w (after %d attempts)", err, attempts)
			}
			return nil, err
		},
	}
}

// isClientTimeout recognises the Timeout of a host's own client, whose error hides its cause.
func isClientTimeout(err error) bool { return errors.Is(err, context.DeadlineExceeded) }

// guardRedirects is stricter than net/http, which sends credentials on to
// subdomains, other ports and plain http, and the query along in Referer.
func guardRedirects(next func(*http.Request, []*http.Request) error) func(*http.Request, []*http.Request) error {
	return func(request *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		request.Header.Del("Referer")
		for _, earlier := range via {
			if originOf(earlier.URL) != originOf(request.URL) {
				request.Header.Del("Authorization")
			}
		}
		if next != nil {
			return next(request, via)
		}
		return nil
	}
}

func checkStatus(response *http.Response) error {
	code := response.StatusCode
	if code == http.StatusOK {
		return nil
	}
	server := "the server"
	if response.Request != nil && response.Request.Response != nil {
		server = "after a redirect, " + response.Request.URL.Host
	}
	err := fmt.Errorf("%s answered %d %s", server, code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return fmt.Errorf("%w; check the credentials for this URL", err)
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests,
		code >= http.StatusInternalServerError && code != http.StatusNotImplemented:
		return transient{err}
	}
	return err
}

// withoutURL drops net/http's wrapper, which quotes the query.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// A watchfulTransport ends a request when the server falls silent, however long
// the whole takes, and marks the network's failures as transient. Every request
// of a download passes it, so it also keeps the rules for plain http.
type watchfulTransport struct {
	next      http.RoundTripper
	stall     time.Duration
	hasSHA256 bool
}

func (t watchfulTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !IsRemote(request.URL.Scheme + "://") {
		return nil, fmt.Errorf("redirected to the unsupported scheme %q", request.URL.Scheme)
	}
	if err := checkPlaintext(request.URL, request.Header.Get("Authorization") != "", t.hasSHA256); err != nil && request.Response != nil {
		return nil, fmt.Errorf("redirected to http://%s: %w", request.URL.Host, err)
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(request.Context())
	w := &watchedBody{stall: t.stall, cause: func() error { return context.Cause(ctx) }, cancel: cancel}
	w.timer = time.AfterFunc(t.stall, func() { cancel(fmt.Errorf("%w for %s", errStalled, t.stall)) })
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	w.timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, w.explain(err)
	}
	w.body, response.Body = response.Body, w
	// Left to net/http, the error would quote it.
	if _, err := url.Parse(response.Header.Get("Location")); err != nil && response.StatusCode != http.StatusOK {
		return nil, errors.Join(errors.New("redirected to an invalid URL"), w.Close())
	}
	return response, nil
}

var errStalled = errors.New("the server sent nothing")

type watchedBody struct {
	body   io.ReadCloser
	stall  time.Duration
	timer  *time.Timer
	cause  func() error
	cancel context.CancelCauseFunc
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.timer.Reset(w.stall)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the download broke off: %w", w.explain(err))
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}

func (w *watchedBody) explain(err error) error {
	if cause := w.cause(); errors.Is(cause, errStalled) {
		return transient{cause}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; for a private certificate authority, set SSL_CERT_FILE", err)
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if dns, ok := errors.AsType[*net.DNSError](err); notTLS || ok && dns.IsNotFound {
		return err
	}
	return transient{err}
}

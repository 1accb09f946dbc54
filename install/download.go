package install

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

const (
	downloadTimeout = 15 * time.Minute
	largestArchive  = 256 << 20
	largestListing  = 1 << 20 // an index, a list of checksums or a signature
)

// source is where one download comes from.
type source struct {
	url       string
	publicKey string // empty for the maker's
	client    *http.Client
	transport *wholeFiles
}

func (p *pinned) download(ctx context.Context, site *url.URL, want release, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	client := *cmp.Or(p.client, http.DefaultClient)
	transport := &wholeFiles{next: cmp.Or(client.Transport, http.DefaultTransport)}
	client.Transport = transport

	err := p.product.download(ctx, source{site.String(), p.publicKey, &client, transport}, want.version, dir)
	if err := cmp.Or(transport.failure, err); err != nil {
		return err
	}
	// A mirror could answer with an older release, which is properly signed too.
	got, err := identify(ctx, filepath.Join(dir, p.product.binary))
	if err == nil && got != want {
		err = fmt.Errorf("the download is %s", got)
	}
	return err
}

// wholeFiles is a transport that gives a file whole or not at all, and remembers
// why not. Both makers' libraries would report a cut download as something else.
type wholeFiles struct {
	next    http.RoundTripper
	failure error
	// The two latest files. A whole download ends with the checksums and the archive.
	previous, last []byte
}

func (w *wholeFiles) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.fetch(request)
	if err != nil {
		w.failure = fmt.Errorf("%s: %w", fileName(request), err)
	}
	return response, err
}

func (w *wholeFiles) fetch(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if err != nil {
		return nil, connectionError(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return nil, statusError(response.StatusCode)
	}
	content, err := readWithin(response, fileName(request))
	if err != nil {
		return nil, err
	} else if response.StatusCode == http.StatusOK {
		w.previous, w.last = w.last, content
	}
	whole := *response
	whole.Request = request
	whole.Body, whole.ContentLength = io.NopCloser(bytes.NewReader(content)), int64(len(content))
	// hc-install insists on a length and on these types, which a plain file server may not send.
	if kind, ok := contentTypes[path.Ext(fileName(request))]; ok {
		whole.Header.Set("Content-Type", kind)
	}
	return &whole, nil
}

// fileName is the name that was asked for. A redirect may lead to any other.
func fileName(request *http.Request) string {
	for request.Response != nil && request.Response.Request != nil {
		request = request.Response.Request
	}
	return path.Base(request.URL.Path)
}

func readWithin(response *http.Response, name string) (content []byte, err error) {
	limit := int64(largestListing)
	if ext := path.Ext(name); ext == ".zip" || ext == ".gz" {
		limit = largestArchive
	}
	if response.ContentLength <= limit {
		if content, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); err != nil {
			return nil, connectionError(fmt.Errorf("the download was cut: %w", err))
		}
	}
	if max(response.ContentLength, int64(len(content))) > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB, so not part of a release", limit>>20)
	}
	return content, nil
}

var contentTypes = map[string]string{".json": "application/json", ".zip": "application/zip"}

func connectionError(err error) error {
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) || errors.Is(err, context.Canceled) {
		return err
	}
	return transientError{err}
}

func statusError(status int) error {
	err := fmt.Errorf("%d %s", status, http.StatusText(status))
	switch {
	case status == http.StatusNotFound:
		return fmt.Errorf("%w; check that the version exists, and is offered for this platform", err)
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return transientError{err}
	}
	return err
}

func markFullDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return transientError{err}
	}
	return err
}

type transientError struct{ error }

func (transientError) Transient() bool { return true }
func (e transientError) Unwrap() error { return e.error }

package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const content = "the bytes of an artifact"

var hurried = patience{retries: 2, minWait: time.Millisecond, maxWait: time.Millisecond, stall: time.Minute}

func artifact(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "86400")
		w.WriteHeader(code)
	}
}

func redirect(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	}
}

func reset(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// halfway sends more than the artifact holds, so that a remainder would show.
func halfway(then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, content+content)
		_ = http.NewResponseController(w).Flush()
		then(w, r)
	}
}

// serve answers with each handler in turn, and then with the last one.
func serve(t *testing.T, handlers ...http.HandlerFunc) (address string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(requests.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func succeeds(t *testing.T, tr transfer, source string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "artifact")
	sum, err := tr.run(t.Context(), source, path)
	got, _ := os.ReadFile(path)
	if err != nil || string(got) != content || sum != fmt.Sprintf("%x", sha256.Sum256(got)) {
		t.Errorf("got %q with sum %q: %v", got, sum, err)
	}
}

func fails(t *testing.T, tr transfer, source, message string, transient bool) {
	t.Helper()
	dir := t.TempDir()
	_, err := tr.run(t.Context(), source, filepath.Join(dir, "artifact"))
	failure, ok := errors.AsType[*Error](err)
	if !ok || !strings.Contains(err.Error(), message) || failure.Transient() != transient || strings.Contains(err.Error(), "hunter22") {
		t.Errorf("got %v, want %q without the password, transient %t", err, message, transient)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if errors.Is(err, ErrTooLarge) != strings.Contains(message, "limit") {
		t.Errorf("ErrTooLarge does not agree with %v", err)
	}
}

func TestLocalSources(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a 100%.tgz")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	succeeds(t, transfer{}, path)
	succeeds(t, transfer{Options: Options{MaxBytes: int64(len(content))}}, (&url.URL{Scheme: "file", Path: path}).String())
	fails(t, transfer{Options: Options{MaxBytes: 3}}, path, "limit of 3 bytes", false)
	fails(t, transfer{}, path+"x", "no such file", false)
	fails(t, transfer{}, filepath.Dir(path), "is a directory", false)
}

func TestPassingFaultsAreRetriedWithinBounds(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]http.HandlerFunc{
		"503": status(503), "429": status(429), "reset": reset, "cut": halfway(reset),
		"stalled header": silence, "stalled body": halfway(silence),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := transfer{patience: hurried}
			if strings.HasPrefix(name, "stalled") {
				tr.patience.stall = 300 * time.Millisecond
			}
			address, _ := serve(t, fault)
			fails(t, tr, strings.Replace(address, "//", "//me:hunter22@", 1)+"/a?sig=hunter22", "after 3 attempts", true)
			tr.patience.retries = 50 // a busy machine may stall by itself
			address, _ = serve(t, fault, artifact)
			succeeds(t, tr, address)
		})
	}
}

func TestLastingFaultsAreNotRetried(t *testing.T) {
	t.Parallel()
	for message, fault := range map[string]http.HandlerFunc{
		"404 Not Found":         status(404),
		"check the credentials": status(401),
		"204 No Content":        status(204),
		"invalid URL":           redirect("http://%zz/?sig=hunter22"),
		"unsupported scheme":    redirect("file:///a?sig=hunter22"),
	} {
		address, requests := serve(t, fault)
		fails(t, transfer{patience: hurried}, address+"?sig=hunter22", message, false)
		if requests.Load() != 1 {
			t.Errorf("%s: %d requests", message, requests.Load())
		}
	}
	loop, _ := serve(t, redirect("/?sig=hunter22"))
	fails(t, transfer{patience: hurried}, loop, "10 redirects", false)
}

func TestTheLimitEndsAStream(t *testing.T) {
	t.Parallel()
	address, _ := serve(t, halfway(silence))
	fails(t, transfer{Options: Options{MaxBytes: 30}, patience: hurried}, address, "limit of 30 bytes", false)
}

func TestContentEncodingIsLeftAloneAndProgressIsTold(t *testing.T) {
	t.Parallel()
	address, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		artifact(w, r)
	})
	var last [2]int64
	succeeds(t, transfer{Options: Options{Progress: func(done, total int64) { last = [2]int64{done, total} }}, patience: hurried}, address)
	if size := int64(len(content)); last != [2]int64{size, size} {
		t.Errorf("the last progress was %v", last)
	}
}

func authorized(header string) transfer {
	return transfer{patience: hurried, Options: Options{Authorization: header}}
}

func expecting(t *testing.T, authorization string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != authorization || r.Referer() != "" {
			t.Errorf("%s got Authorization %q and Referer %q", r.URL, got, r.Referer())
		}
		next(w, r)
	}
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	const bearer = "Bearer hunter22"
	other, _ := serve(t, expecting(t, "", redirect("/again")), expecting(t, "", artifact))
	first, _ := serve(t, expecting(t, bearer, status(500)), expecting(t, bearer, redirect("/moved")), expecting(t, bearer, redirect(other)))
	succeeds(t, authorized(bearer), first+"?sig=hunter22")

	withUser, _ := serve(t, expecting(t, "Basic bWU6cHc=", redirect(other)))
	succeeds(t, authorized(""), strings.Replace(withUser, "//", "//me:pw@", 1))

	fails(t, authorized("Bearer hunter22\nmore"), first, "line break", false)
}

func TestCredentialsFollowNoDowngradeOrSubdomain(t *testing.T) {
	t.Parallel()
	first := httptest.NewRequest(http.MethodGet, "https://repo.example/a", nil)
	for _, target := range []string{"http://repo.example/a", "http://repo.example:443/a", "https://cdn.repo.example/a"} {
		next := httptest.NewRequest(http.MethodGet, target, nil)
		next.Header.Set("Authorization", "Bearer hunter22")
		if err := guardRedirects(nil)(next, []*http.Request{first}); err != nil || len(next.Header) > 0 {
			t.Errorf("%s would get %v, %v", target, next.Header, err)
		}
	}
}

func TestAHostsOwnClient(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(artifact))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	fails(t, transfer{patience: hurried}, server.URL, "SSL_CERT_FILE", false)
	succeeds(t, transfer{Options: Options{Client: server.Client()}, patience: hurried}, server.URL)

	impatient := transfer{Options: Options{Client: &http.Client{Timeout: 20 * time.Millisecond}}, patience: hurried}
	for _, fault := range []http.HandlerFunc{silence, halfway(silence)} {
		address, _ := serve(t, fault)
		fails(t, impatient, address+"?sig=hunter22", "after 3 attempts", true)
	}
}

func TestCancelEndsADownload(t *testing.T) {
	t.Parallel()
	address, _ := serve(t, halfway(silence))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := To(ctx, address, filepath.Join(t.TempDir(), "artifact"), Options{Progress: func(int64, int64) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestADeadlineEndsADripAndARetry(t *testing.T) {
	t.Parallel()
	drip := func(w http.ResponseWriter, r *http.Request) {
		for ; r.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, _ = io.WriteString(w, "x")
			_ = http.NewResponseController(w).Flush()
		}
	}
	for _, handler := range []http.HandlerFunc{drip, silence, status(503)} {
		address, _ := serve(t, handler)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := To(ctx, address, filepath.Join(t.TempDir(), "artifact"), Options{})
		cancel()
		if !isTransient(err) {
			t.Errorf("got %v, which is not transient", err)
		}
	}
}

func TestAFullDiskIsTransient(t *testing.T) {
	t.Parallel()
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if err := (&Error{"a", &os.PathError{Op: "write", Err: full}}); !err.Transient() || !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
	}
}

// everyHost answers in the place of the network, and counts what comes over plain http.
type everyHost struct{ plainRequests int }

func (h *everyHost) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, handler := httptest.NewRecorder(), artifact
	if to := request.URL.Query().Get("to"); to != "" {
		handler = redirect(to)
	}
	if request.URL.Scheme == "http" {
		h.plainRequests++
	}
	handler(answer, request)
	return answer.Result(), nil
}

func TestPlainHTTP(t *testing.T) {
	t.Parallel()
	const bearer, downgrade = "Bearer hunter22", "https://files.example/?to="
	for _, test := range []struct {
		source  string
		options Options
		want    error
	}{
		{"http://files.example/a", Options{}, errUnverified},
		{"HTTP://files.example/a", Options{}, errUnverified},
		{"http://127.0.0.1.example/a", Options{}, errUnverified},
		{"http://files.example/a", Options{HasSHA256: true}, nil},
		{"http://files.example/a", Options{HasSHA256: true, Authorization: bearer}, errExposed},
		{"http://hunter22@files.example/a", Options{HasSHA256: true}, errExposed},
		{"http://files.example/a?token=hunter22", Options{HasSHA256: true}, errExposed},
		{"http://me:hunter22@localhost/a", Options{}, nil},
		{"http://[::1]:8080/a", Options{Authorization: bearer}, nil},
		{"https://me:hunter22@files.example/a", Options{}, nil},
		{downgrade + "http://files.example/a", Options{}, errUnverified},
		{downgrade + "http://files.example/a", Options{HasSHA256: true, Authorization: bearer}, nil},
		{downgrade + "http://me:hunter22@files.example/a", Options{HasSHA256: true}, errExposed},
	} {
		network := new(everyHost)
		test.options.Client = &http.Client{Transport: network}
		_, err := To(t.Context(), test.source, filepath.Join(t.TempDir(), "artifact"), test.options)
		if !errors.Is(err, test.want) || err != nil && (network.plainRequests > 0 || isTransient(err) || strings.Contains(err.Error(), "hunter22")) {
			t.Errorf("%s: got %v after %d plain requests, want %v", test.source, err, network.plainRequests, test.want)
		}
		if test.options.Authorization == "" && !strings.HasPrefix(test.source, downgrade) {
			if err := CheckTransport(test.source, test.options.HasSHA256); !errors.Is(err, test.want) {
				t.Errorf("%s: CheckTransport gave %v, want %v", test.source, err, test.want)
			}
		}
	}
}

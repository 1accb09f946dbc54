package vault_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/leases"
	"github.com/manent-deployer/tfdeploy/secrets"
	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

func serve(t *testing.T, answer http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	return server
}

func TestFieldsOfOnePathComeFromOneRead(t *testing.T) {
	var count atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data": {"id": "id%d", "key": "key%[1]d"}}`, count.Add(1))
	})
	resolver, err := secrets.New(
		map[string]string{"id": "vault:aws/creds/ci#id", "key": "vault:/aws/creds/ci/#key", "other": "vault:aws/creds/other#key"},
		secrets.WithScheme("vault", open(t, vault.Config{Address: server.URL})),
	)
	must(t, err)
	resolve := func(ctx context.Context, want string) {
		t.Helper()
		var values []string
		for _, name := range []string{"id", "key", "other"} {
			value, err := resolver.Secret(ctx, name)
			must(t, err)
			values = append(values, value)
		}
		if got := strings.Join(values, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	first := leases.Scope(t.Context())
	resolve(first, "id1 key1 key2")
	resolve(leases.Scope(first), "id3 key3 key4")
	resolve(t.Context(), "id5 key6 key7")
}

func TestAnAnswerPastALimitIsRefusedAtOnce(t *testing.T) {
	t.Setenv("VAULT_MAX_RETRIES", "2")
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	var count atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		switch r.URL.Path {
		case "/v1/kv/deepest":
			fmt.Fprintf(w, `{"data": {"key": %s}}`, nested(98))
		case "/v1/kv/deeper":
			fmt.Fprintf(w, `{"data": {"key": %s}}`, nested(99))
		case "/v1/kv/endless-error":
			w.WriteHeader(http.StatusBadGateway)
			fallthrough
		default:
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, strings.Repeat(" ", 1<<16))
			}
		}
	})
	source := open(t, vault.Config{Address: server.URL})
	reads(t, source, "kv/deepest#key", nested(98))
	fails(t, source, "kv/deeper#key", "100 levels", false)
	fails(t, source, "kv/endless#key", "2 MiB", false)
	fails(t, source, "kv/endless-error#key", "2 MiB", false)
	fails(t, open(t, vault.Config{Address: server.URL, AppRole: &vault.AppRole{RoleID: "r"}}), reference, "2 MiB", false)
	if count.Load() != 5 {
		t.Errorf("5 secrets took %d requests", count.Load())
	}
}

func TestAPastedValueIsNotRepeated(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/kv/app" {
			_, _ = io.WriteString(w, `{"data": {"key": "value"}}`)
			return
		}
		http.Error(w, fmt.Sprintf(`{"errors": ["no route for %s"]}`, r.URL.Path), http.StatusBadRequest)
	})
	source := open(t, vault.Config{Address: server.URL})
	fails(t, source, "hunter22", "API-PATH#FIELD", false)
	fails(t, source, "kv/app#hunter22", `its fields are ["key"]`, false)
	fails(t, source, "hunter22#9", "no route", false)
	fails(t, source, "x/hunter22!#9", "no route", false)
	server.Close()
	fails(t, source, "hunter22#9", "refused", true)
}

func TestASecretIDFileAsAnEditorSavesIt(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method != http.MethodGet && !strings.Contains(string(body), `"secret_id":"id"`) {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, `{"auth": {"client_token": "t"}, "data": {"key": "value"}}`)
	})
	with := func(content string) *vault.Source {
		return open(t, vault.Config{Address: server.URL, AppRole: &vault.AppRole{RoleID: "r", SecretIDFile: fileWith(t, content)}})
	}
	reads(t, with("\ufeffid\r\n"), "kv/app#key", "value")
	reads(t, with("\xff\xfei\x00d\x00"), "kv/app#key", "value")
	fails(t, with(strings.Repeat("x", 1<<20+1)), "kv/app#key", "1 MiB", false)
}

func TestAnAgentOnASocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "agent") // A socket's path must be short.
	must(t, err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	must(t, err)
	agent := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": {"key": "value"}}`)
	})}}
	agent.Start()
	defer agent.Close()
	reads(t, open(t, vault.Config{Address: "unix://" + listener.Addr().String()}), "kv/app#key", "value")
}

// What is wrong with a reference is said in the same words, whatever it holds.
func FuzzCheckReference(f *testing.F) {
	for _, seed := range []string{reference, "#", "//#a", "a#", "a#b#c"} {
		f.Add(seed)
	}
	var source vault.Source
	usual := source.CheckReference("")
	f.Fuzz(func(t *testing.T, reference string) {
		err := source.CheckReference(reference)
		if err == nil && !strings.Contains(reference, "#") || err != nil && err.Error() != usual.Error() {
			t.Fatalf("%q: %v", reference, err)
		}
	})
}

package vault_test

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

const (
	reference = "secret/data/app#password"
	password  = "hunter22\n"
)

func TestMain(m *testing.M) {
	// A developer's own Vault must stay out of reach.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VAULT_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("VAULT_MAX_RETRIES", "0")
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An admin sets up a real Vault.
type admin struct{ *api.Client }

func (a admin) write(t *testing.T, path, body string, args ...any) *api.Secret {
	t.Helper()
	answer, err := a.Logical().WriteBytes(path, fmt.Appendf(nil, body, args...))
	must(t, err)
	return answer
}

func open(t *testing.T, config vault.Config) *vault.Source {
	t.Helper()
	source, err := vault.New(config)
	must(t, err)
	return source
}

func reads(t *testing.T, source *vault.Source, reference, want string) {
	t.Helper()
	if got, err := source.Secret(t.Context(), reference); got != want || err != nil {
		t.Errorf("%s: got %q, %v; want %q", reference, got, err, want)
	}
}

func fails(t *testing.T, source *vault.Source, reference, message string, wantTransient bool) {
	t.Helper()
	_, err := source.Secret(t.Context(), reference)
	var cause interface{ Transient() bool }
	transient := errors.As(err, &cause) && cause.Transient()
	if err == nil || !strings.Contains(err.Error(), message) || transient != wantTransient || strings.Contains(err.Error(), "hunter22") {
		t.Errorf("%s: got %v (transient %t), want %q without a secret", reference, err, transient, message)
	}
}

func fileWith(t *testing.T, content string) string {
	return filepath.Join(testkit.Dir(t, testkit.Files{"file": content}), "file")
}

func TestRealVault(t *testing.T) {
	if testing.Short() {
		t.Skip("starts Vault")
	}
	server := testkit.Vault(t)
	client, err := api.NewClient(&api.Config{Address: server.URL})
	must(t, err)
	client.SetToken(server.Token)
	a := admin{client}
	a.write(t, "secret/data/app", `{"data": {"password": %q, "id": 123456789012345, "map": {"b": "<", "a": [true]}}}`, password)
	must(t, a.Sys().PutPolicy("reader", `path "secret/data/app" { capabilities = ["read"] }`))
	root := open(t, vault.Config{Address: server.URL, Token: server.Token + "\n"})

	t.Run("version 2", func(t *testing.T) {
		reads(t, root, reference, password)
		reads(t, root, "/secret/data/app#id", "123456789012345")
		reads(t, root, "secret/data/app#map", `{"a":[true],"b":"<"}`)
		fails(t, root, "secret/data/app#pasword", `its fields are ["id" "map" "password"]`, false)
		fails(t, root, "secret/data/none#password", "no secret is there", false)
		fails(t, root, "secret/app#password", "MOUNT/data/NAME", false)
		for _, value := range []string{"first", "rotated"} {
			a.write(t, "secret/data/changing", `{"data": {"key": %q}}`, value)
			reads(t, root, "secret/data/changing#key", value)
		}
		must(t, a.KVv2("secret").Delete(t.Context(), "changing"))
		fails(t, root, "secret/data/changing#key", "deleted", false)
	})
	t.Run("version 1", func(t *testing.T) {
		a.write(t, "sys/mounts/kv", `{"type": "kv"}`)
		a.write(t, "kv/data/app", `{"key": "outer", "data": {"key": "inner"}, "metadata": {"version": 1}}`)
		reads(t, root, "kv/data/app#key", "outer")
	})
	t.Run("token from the environment", func(t *testing.T) {
		t.Setenv("VAULT_ADDR", server.URL)
		t.Setenv("VAULT_WRAP_TTL", "1m")
		fails(t, open(t, vault.Config{}), reference, "no login is configured", false)
		t.Setenv("VAULT_TOKEN", server.Token)
		reads(t, open(t, vault.Config{}), reference, password)
		fails(t, open(t, vault.Config{Token: "hunter22"}), reference, "403 Forbidden", false)
	})
	t.Run("AppRole", a.testAppRole)
	t.Run("Kubernetes", a.testKubernetes)
	t.Run("sealed", func(t *testing.T) {
		must(t, a.Sys().Seal())
		fails(t, root, reference, "sealed", true)
	})
}

func TestFaultsOnTheWay(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/v1/namespace":
			must(t, json.NewEncoder(w).Encode(api.Secret{Data: map[string]any{"name": r.Header.Get("X-Vault-Namespace")}}))
		case "/v1/bare/data/app": // as a gateway may cut it down
			_, _ = io.WriteString(w, `{"data": {"data": {"key": "value"}}}`)
		case "/v1/gateway":
			http.Error(w, "upstream said hunter22", http.StatusBadGateway)
		default:
			_, _ = io.WriteString(w, "<html>hunter22")
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	source := open(t, vault.Config{Address: server.URL, Namespace: "team", CACertFile: fileWith(t, string(authority))})

	reads(t, source, "namespace#name", "team")
	reads(t, source, "bare/data/app#key", "value")
	fails(t, source, "gateway#key", "502 Bad Gateway", true)
	fails(t, source, "page#key", "not JSON", false)
	fails(t, open(t, vault.Config{Address: server.URL}), reference, "VAULT_CACERT", false)
	server.Close()
	fails(t, source, reference, "vault: secret/data/app: ", true)
}

func TestConfiguration(t *testing.T) {
	for want, config := range map[string]vault.Config{
		"only one":      {Token: "t", Kubernetes: &vault.Kubernetes{Role: "r"}},
		"a role ID":     {AppRole: &vault.AppRole{}},
		"not both":      {AppRole: &vault.AppRole{RoleID: "r", SecretID: "s", SecretIDFile: "f"}},
		"needs a role":  {Kubernetes: &vault.Kubernetes{}},
		"must be a URL": {Address: "vault.example:8200"},
	} {
		if _, err := vault.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	// The environment's mistakes wait for a secret, so that hosts without Vault never see them.
	fails(t, open(t, vault.Config{}), reference, "set VAULT_ADDR", false)
	t.Setenv("VAULT_ADDR", "nonsense")
	fails(t, open(t, vault.Config{}), reference, "VAULT_* environment", false)
}

package vault_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

func (a admin) testAppRole(t *testing.T) {
	a.write(t, "sys/auth/approle", `{"type": "approle"}`)
	role := func(name, settings string) *vault.AppRole {
		a.write(t, "auth/approle/role/"+name, `{"role_id": %q, "token_policies": "reader", %s}`, name, settings)
		secretID := a.write(t, "auth/approle/role/"+name+"/secret-id", `{}`).Data["secret_id"]
		return &vault.AppRole{RoleID: name, SecretID: fmt.Sprint(secretID)}
	}

	t.Run("one login serves racers and outlives a refusal", func(t *testing.T) {
		source := open(t, vault.Config{Address: a.Address(), AppRole: role("once", `"secret_id_num_uses": 1`)})
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() { reads(t, source, reference, password) })
		}
		group.Wait()
		fails(t, source, "secret/data/other#key", "its policy must allow", false)
		reads(t, source, reference, password)
	})
	t.Run("an expired token is replaced", func(t *testing.T) {
		t.Setenv("VAULT_ADDR", a.Address())
		t.Setenv("VAULT_ROLE_ID", "brief")
		t.Setenv("VAULT_SECRET_ID_FILE", fileWith(t, role("brief", `"token_max_ttl": "2s"`).SecretID+"\n"))
		source := open(t, vault.Config{})
		reads(t, source, reference, password)
		time.Sleep(2100 * time.Millisecond)
		reads(t, source, reference, password)
	})
	t.Run("a wrong secret ID", func(t *testing.T) {
		source := open(t, vault.Config{Address: a.Address(), AppRole: &vault.AppRole{RoleID: "brief", SecretID: "hunter22"}})
		fails(t, source, reference, "log in at auth/approle/login", false)
	})
}

// serviceAccountToken is unsigned: Vault leaves that check to the token review.
func serviceAccountToken(signature string) string {
	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	claims := `{"iss": "kubernetes/serviceaccount", "sub": "system:serviceaccount:ci:deployer",
		"kubernetes.io": {"namespace": "ci", "serviceaccount": {"name": "deployer", "uid": "1"}}}`
	return encode(`{"alg":"RS256"}`) + "." + encode(claims) + "." + encode(signature)
}

func (a admin) testKubernetes(t *testing.T) {
	var valid atomic.Value
	reviewer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Spec.Token != valid.Load() {
			_, _ = io.WriteString(w, `{"status": {"authenticated": false}}`)
			return
		}
		_, _ = io.WriteString(w, `{"status": {"authenticated": true, "user": {"username": "system:serviceaccount:ci:deployer", "uid": "1"}}}`)
	}))
	defer reviewer.Close()
	a.write(t, "sys/auth/cluster", `{"type": "kubernetes"}`)
	a.write(t, "auth/cluster/config", `{"kubernetes_host": %q, "disable_local_ca_jwt": true}`, reviewer.URL)
	a.write(t, "auth/cluster/role/deployer",
		`{"bound_service_account_names": "deployer", "bound_service_account_namespaces": "ci", "token_policies": "reader"}`)

	tokenFile := fileWith(t, serviceAccountToken("first"))
	valid.Store(serviceAccountToken("first"))
	t.Setenv("VAULT_KUBERNETES_ROLE", "deployer")
	t.Setenv("VAULT_KUBERNETES_MOUNT", "cluster")
	t.Setenv("VAULT_KUBERNETES_TOKEN_FILE", tokenFile)
	source := open(t, vault.Config{Address: a.Address()})
	reads(t, source, reference, password)

	valid.Store(serviceAccountToken("rotated"))
	must(t, a.Sys().RevokePrefix("auth/cluster/login"))
	fails(t, source, reference, "log in at auth/cluster/login", false)
	must(t, os.WriteFile(tokenFile, []byte(serviceAccountToken("rotated")), 0o600))
	reads(t, source, reference, password)
}

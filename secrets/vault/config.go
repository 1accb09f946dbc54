package vault

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"

	"github.com/hashicorp/vault/api"
)

// Config says where Vault is and how to log in. The zero value takes everything
// from the environment. The other variables of Vault's client, such as
// VAULT_CLIENT_CERT and VAULT_MAX_RETRIES, always apply.
type Config struct {
	// Address is the server's URL. Default: VAULT_AGENT_ADDR, then VAULT_ADDR.
	Address string
	// Namespace is for Vault Enterprise. Default: VAULT_NAMESPACE.
	Namespace string
	// CACertFile holds the certificate authorities to trust, in PEM.
	// Default: VAULT_CACERT or VAULT_CAPATH, then the system's.
	CACertFile string

	// Set at most one of Token, AppRole and Kubernetes. With none, the first of
	// VAULT_TOKEN, VAULT_ROLE_ID and VAULT_KUBERNETES_ROLE that is set selects
	// the login. With none of those either, no token is sent, which suits an agent.

	// Token is used as it is, and never renewed.
	Token string
	// AppRole logs in with a role ID and a secret ID.
	AppRole *AppRole
	// Kubernetes logs in with a service account's token.
	Kubernetes *Kubernetes
}

// AppRole configures that login. Each field names the variable that fills it when
// the login comes from the environment.
type AppRole struct {
	// RoleID is required (VAULT_ROLE_ID).
	RoleID string
	// SecretID is needed unless SecretIDFile is set or the role has none (VAULT_SECRET_ID).
	SecretID string
	// SecretIDFile is read at each login, so it may be rotated (VAULT_SECRET_ID_FILE).
	SecretIDFile string
	// Mount is the auth method's path (VAULT_APPROLE_MOUNT). Default: approle.
	Mount string
}

// Kubernetes configures that login. Each field names the variable that fills it
// when the login comes from the environment.
type Kubernetes struct {
	// Role is required (VAULT_KUBERNETES_ROLE).
	Role string
	// TokenFile is read at each login (VAULT_KUBERNETES_TOKEN_FILE).
	// Default: /var/run/secrets/kubernetes.io/serviceaccount/token.
	TokenFile string
	// Mount is the auth method's path (VAULT_KUBERNETES_MOUNT). Default: kubernetes.
	Mount string
}

func (c Config) check() error {
	logins := 0
	for _, set := range []bool{c.Token != "", c.AppRole != nil, c.Kubernetes != nil} {
		if set {
			logins++
		}
	}
	switch {
	case logins > 1:
		return errors.New("set only one of Token, AppRole and Kubernetes")
	case c.AppRole != nil && c.AppRole.RoleID == "":
		return errors.New("the AppRole login needs a role ID")
	case c.AppRole != nil && c.AppRole.SecretID != "" && c.AppRole.SecretIDFile != "":
		return errors.New("the AppRole login takes a secret ID or its file, not both")
	case c.Kubernetes != nil && c.Kubernetes.Role == "":
		return errors.New("the Kubernetes login needs a role")
	case c.Address != "" && !isAddress(c.Address):
		return errors.New("the address must be a URL such as https://vault.example:8200")
	}
	return nil
}

func isAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "unix" || u.Host != "" && slices.Contains([]string{"http", "https"}, u.Scheme))
}

func (c Config) hasLogin() bool { return c.Token != "" || c.AppRole != nil || c.Kubernetes != nil }

func (c Config) withEnvironment() Config {
	c.Address = cmp.Or(c.Address, os.Getenv(api.EnvVaultAgentAddr), os.Getenv(api.EnvVaultAddress))
	token, roleID, role := os.Getenv(api.EnvVaultToken), os.Getenv("VAULT_ROLE_ID"), os.Getenv("VAULT_KUBERNETES_ROLE")
	switch {
	case c.hasLogin():
	case token != "":
		c.Token = token
	case roleID != "":
		c.AppRole = &AppRole{
			RoleID:       roleID,
			SecretID:     os.Getenv("VAULT_SECRET_ID"),
			SecretIDFile: os.Getenv("VAULT_SECRET_ID_FILE"),
			Mount:        os.Getenv("VAULT_APPROLE_MOUNT"),
		}
	case role != "":
		c.Kubernetes = &Kubernetes{
			Role:      role,
			TokenFile: os.Getenv("VAULT_KUBERNETES_TOKEN_FILE"),
			Mount:     os.Getenv("VAULT_KUBERNETES_MOUNT"),
		}
	}
	return c
}

// client returns a client without a token.
func (c Config) client() (*api.Client, error) {
	if c.Address == "" {
		return nil, errors.New("no address is configured; set VAULT_ADDR")
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("in the VAULT_* environment: %w", err)
	}
	settings := api.DefaultConfig()
	if settings.Error != nil {
		return nil, fmt.Errorf("in the VAULT_* environment: %w", settings.Error)
	}
	settings.Address, settings.AgentAddress = c.Address, ""
	if err := settings.ConfigureTLS(&api.TLSConfig{CACert: c.CACertFile}); err != nil {
		return nil, err
	}
	settings.CheckRetry = retryPolicy
	client, err := api.NewClient(settings)
	if err != nil {
		return nil, err
	}
	// Only now: for a unix socket, NewClient needs the transport that it made.
	settings.HttpClient.Transport = limitedTransport{settings.HttpClient.Transport}
	client.ClearToken()
	// Under VAULT_WRAP_TTL, every answer would be a wrapping token.
	client.SetWrappingLookupFunc(func(string, string) string { return "" })
	if c.Namespace != "" {
		client.SetNamespace(c.Namespace)
	}
	return client, nil
}

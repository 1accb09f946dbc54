package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/vault/api"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/manent-deployer/tfdeploy/secrets/internal/secretfile"
)

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// A session is a client with the token of one login.
type session struct {
	*api.Client
	// renewable is false if another login would give the same token.
	renewable bool
}

func (c Config) login(ctx context.Context) (*session, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(c.Token)
	switch {
	case c.AppRole != nil:
		token, err = c.AppRole.login(ctx, client)
	case c.Kubernetes != nil:
		token, err = c.Kubernetes.login(ctx, client)
	}
	if err != nil {
		return nil, err
	}
	client.SetToken(token)
	return &session{client, c.AppRole != nil || c.Kubernetes != nil}, nil
}

func (a AppRole) login(ctx context.Context, client *api.Client) (string, error) {
	if a.SecretIDFile != "" {
		content, err := readText(a.SecretIDFile)
		if err != nil {
			return "", fmt.Errorf("read the AppRole secret ID: %w", err)
		}
		a.SecretID = content
	}
	secretID := strings.TrimSpace(a.SecretID)
	body := map[string]any{"role_id": strings.TrimSpace(a.RoleID), "secret_id": secretID}
	return exchange(ctx, client, cmp.Or(a.Mount, "approle"), body, secretID)
}

func (k Kubernetes) login(ctx context.Context, client *api.Client) (string, error) {
	content, err := readText(cmp.Or(k.TokenFile, serviceAccountToken))
	if err != nil {
		return "", fmt.Errorf("read the service account's token: %w", err)
	}
	jwt := strings.TrimSpace(content)
	return exchange(ctx, client, cmp.Or(k.Mount, "kubernetes"), map[string]any{"role": k.Role, "jwt": jwt}, jwt)
}

func readText(path string) (string, error) {
	content, err := secretfile.Read(path)
	if err != nil {
		return "", err
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(content), err
}

// exchange trades a credential, which body holds, for a token.
func exchange(ctx context.Context, client *api.Client, mount string, body map[string]any, credential string) (string, error) {
	endpoint := path.Join("auth", strings.TrimPrefix(mount, "auth/"), "login")
	answer, err := client.Logical().WriteWithContext(ctx, endpoint, body)
	switch {
	case err != nil:
		err = explain(err, credential)
	case answer == nil || answer.Auth == nil || answer.Auth.ClientToken == "":
		err = errors.New("the answer holds no token")
	default:
		return answer.Auth.ClientToken, nil
	}
	return "", fmt.Errorf("log in at %s: %w", endpoint, err)
}

// expired tells a token that has run out from one that lacks a permission. Vault
// refuses both alike, and needless logins would use up a secret ID.
func (s *session) expired(ctx context.Context) bool {
	_, err := s.Auth().Token().LookupSelfWithContext(ctx)
	return isDenied(err)
}

// Package vault reads secrets from HashiCorp Vault's key-value engines, versions
// 1 and 2. Give a [Source] to secrets.WithScheme.
//
// A reference is API-PATH#FIELD, where the path is the one after /v1/ in Vault's
// HTTP API. For version 2 it has data/ after the mount: secret/data/app#password.
package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/vault/api"

	"github.com/manent-deployer/tfdeploy/internal/leases"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// A Source reads secrets from one Vault. It keeps its login but no value, and is
// safe for concurrent use. Make one with [New].
type Source struct {
	config Config
	// current holds the session, or nil. Taking it out is the right to log in.
	current chan *session
}

// New returns a source. It checks config and notes the environment's address and
// login, but reads no file and makes no request before the first secret is asked
// for. So a host can always offer Vault, whether or not it is set up.
func New(config Config) (*Source, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("vault: %w", err)
	}
	s := &Source{config: config.withEnvironment(), current: make(chan *session, 1)}
	s.current <- nil
	return s, nil
}

// CheckReference reports whether reference has the form API-PATH#FIELD.
func (*Source) CheckReference(reference string) error {
	_, _, err := split(reference)
	return err
}

func split(reference string) (path, field string, err error) {
	path, field, _ = strings.Cut(reference, "#")
	if path = strings.Trim(path, "/"); path == "" || field == "" {
		return "", "", errors.New("a Vault reference is API-PATH#FIELD, as in secret/data/app#password")
	}
	return path, field, nil
}

// Secret returns a field of the latest version of a secret: a string as it is,
// anything else as JSON. It logs in when it has no token or that has expired.
//
// When a deployer resolves several fields of one path together, they come from
// one read, and so from one version or lease.
//
// An error never holds a value. If a retry may succeed, as when Vault is sealed or
// out of reach, errors.As finds one whose method Transient() bool returns true.
func (s *Source) Secret(ctx context.Context, reference string) (string, error) {
	path, field, err := split(reference)
	if err != nil {
		return "", err
	}
	var value string
	answer, err := leases.Once(ctx, leaseKey{s, path}, func() (*api.Secret, error) { return s.read(ctx, path) })
	if err == nil {
		value, err = fieldOf(answer, path, field)
	}
	switch {
	case err == nil:
		return value, nil
	case mayBePasted(path):
		return "", fmt.Errorf("vault: %w", err)
	}
	return "", fmt.Errorf("vault: %s: %w", path, err)
}

type leaseKey struct {
	source *Source
	path   string
}

// mayBePasted reports whether a reference's path may be part of a value, and so must not be repeated.
func mayBePasted(path string) bool {
	return !strings.Contains(path, "/") || redact.LooksLikeValue(path)
}

func (s *Source) read(ctx context.Context, path string) (*api.Secret, error) {
	active, err := s.session(ctx, nil)
	if err != nil {
		return nil, err
	}
	answer, err := active.Logical().ReadWithContext(ctx, path)
	if isDenied(err) && active.renewable && active.expired(ctx) {
		if active, err = s.session(ctx, active); err != nil {
			return nil, err
		}
		answer, err = active.Logical().ReadWithContext(ctx, path)
	}
	if err == nil {
		return answer, nil
	}
	hidden := []string{active.Token()}
	if mayBePasted(path) {
		hidden = append(hidden, path)
	}
	explained := explain(err, hidden...)
	switch {
	case isDenied(err) && !s.config.hasLogin():
		return nil, fmt.Errorf("%w; no login is configured: set VAULT_TOKEN, VAULT_ROLE_ID or VAULT_KUBERNETES_ROLE", explained)
	case isDenied(err):
		return nil, fmt.Errorf("%w; the token must be valid and its policy must allow reading this path", explained)
	}
	return nil, explained
}

// session returns the current session, after a login if there is none but stale.
func (s *Source) session(ctx context.Context, stale *session) (active *session, err error) {
	select {
	case active = <-s.current:
	case <-ctx.Done():
		return nil, explain(ctx.Err())
	}
	defer func() { s.current <- active }()
	if active == nil || active == stale {
		return s.config.login(ctx)
	}
	return active, nil
}

func fieldOf(answer *api.Secret, path, field string) (string, error) {
	if answer == nil || len(answer.Data) == 0 {
		return "", errors.New("no secret is there; in version 2 of the key-value engine, the path is MOUNT/data/NAME")
	}
	fields := answer.Data
	if isVersioned(path, fields) {
		if fields, _ = fields["data"].(map[string]any); fields == nil {
			return "", errors.New("the secret's latest version is deleted")
		}
	}
	switch value := fields[field].(type) {
	case nil:
		return "", fmt.Errorf("the secret has no value for the field after the #; its fields are %q", slices.Sorted(maps.Keys(fields)))
	case string:
		return value, nil
	default:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(value)
		return strings.TrimSuffix(text.String(), "\n"), err
	}
}

// isVersioned goes by the path and the answer's shape, since asking for the
// mount's version takes another request and another permission.
func isVersioned(path string, answer map[string]any) bool {
	for name, value := range answer {
		if _, isObject := value.(map[string]any); name != "data" && name != "metadata" || !isObject && value != nil {
			return false
		}
	}
	return strings.Contains(path, "/data/")
}

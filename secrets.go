package tfdeploy

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/backend"
)

// maxEnvEntry is what Linux allows for one NAME=value.
const maxEnvEntry = 128<<10 - 1

// A SecretResolver gives the value of a named secret. Package secrets has one
// that reads the environment, files and Vault.
type SecretResolver interface {
	// Secret is asked once a call for each name. Its errors are shown to people.
	Secret(ctx context.Context, name string) (string, error)
}

// secret resolves a name, and from then on hides its value.
func (c *call) secret(ctx context.Context, name string) (string, error) {
	if value, ok := c.resolved[name]; ok {
		return value, nil
	} else if c.secrets == nil {
		return "", newError(CodeSecretUnavailable, "secret %q is needed, but the deployer has no secret resolver", name)
	}
	value, err := c.secrets.Secret(ctx, name)
	c.redactor.Add(value)
	if err != nil {
		return "", unavailable(CodeSecretUnavailable, err, "secret %q could not be read", name)
	}
	put(&c.resolved, name, value)
	return value, nil
}

// resolveSecrets gives each run its environment and its secret variables.
func (c *call) resolveSecrets(ctx context.Context) error {
	inherited := map[string]string{}
	for _, name := range c.inheritEnv {
		if value, ok := os.LookupEnv(name); ok {
			inherited[name] = value
		}
	}
	var failures []error
	failed := map[string]bool{}
	resolve := func(into map[string]string, names map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(names)) {
			name := names[key]
			if failed[name] || ctx.Err() != nil {
				continue
			}
			value, err := c.secret(ctx, name)
			if strings.Contains(value, "\x00") || len("TF_VAR_=")+len(key)+len(value) > maxEnvEntry {
				err = newError(CodeSecretUnavailable, "secret %q cannot be passed in the engine's environment: "+
					"it must be under 128 KiB, with no zero byte; encode or split it", name)
			}
			if into[key], failed[name] = value, err != nil; err != nil {
				failures = append(failures, err)
			}
		}
	}
	for _, r := range c.runs {
		r.env, r.secretVars = maps.Clone(inherited), map[string]string{}
		maps.Copy(r.env, r.params.PlainEnv)
		resolve(r.env, r.params.SecretEnv)
		resolve(r.secretVars, r.params.SecretVars)
		for name, value := range r.env {
			c.redactor.Add(backend.CredentialsIn(value)...) // such as a proxy's password
			if _, fromHost := inherited[name]; fromHost && isCredentialEnv(name) {
				c.redactor.Add(value)
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(failures...)
}

func isCredentialEnv(name string) bool {
	return backend.IsCredential(name) || strings.HasPrefix(name, "TF_TOKEN_") || name == "TF_ENCRYPTION"
}

// hideStructures allows for secret variables such as maps, which the engine
// takes apart, and never repeats as they were written.
func (c *call) hideStructures() {
	for _, r := range c.runs {
		for name, value := range r.secretVars {
			variable, declared := c.artifact.module.Variables[name]
			if document, ok := variable.Structure(value); ok && declared {
				c.redactor.AddStructure(document)
			}
		}
	}
}

// hideCredentials treats the credentials among a backend's settings as secrets.
func (c *call) hideCredentials(settings map[string]string) {
	for key, value := range settings {
		if c.redactor.Add(backend.CredentialsIn(value)...); backend.IsCredential(key) {
			c.redactor.Add(value)
		}
	}
}

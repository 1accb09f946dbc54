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

// A resolution is the resolver's answer for one name.
type resolution struct {
	value string
	err   error
}

// secret resolves a name once, and from then on hides its value.
func (c *call) secret(ctx context.Context, name string) (string, error) {
	if _, asked := c.resolved[name]; !asked {
		put(&c.resolved, name, c.resolve(ctx, name))
	}
	return c.resolved[name].value, c.resolved[name].err
}

func (c *call) resolve(ctx context.Context, name string) resolution {
	if c.secrets == nil {
		return resolution{err: newError(CodeSecretUnavailable, "secret %q is needed, but the deployer has no secret resolver", name)}
	}
	value, err := c.secrets.Secret(ctx, name)
	c.redactor.Add(value)
	if err != nil {
		return resolution{err: unavailable(CodeSecretUnavailable, err, "secret %q could not be read", name)}
	}
	return resolution{value: value}
}

// resolveSecrets gives each run its environment and its secret variables, and
// names every secret that is missing.
func (c *call) resolveSecrets(ctx context.Context) error {
	inherited := c.inherited()
	var failures []error
	for _, r := range c.runs {
		r.env, r.secretVars = merged(inherited, r.params.PlainEnv), map[string]string{}
		err := errors.Join(c.resolveInto(ctx, r.env, r.params.SecretEnv), c.resolveInto(ctx, r.secretVars, r.params.SecretVars))
		for _, value := range r.env {
			c.redactor.Add(backend.CredentialsIn(value)...) // such as a proxy's password
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failures = append(failures, r.setAside(ctx, err))
	}
	return errors.Join(failures...)
}

// resolveInto sets each key of names to the value of the secret that it names.
func (c *call) resolveInto(ctx context.Context, values, names map[string]string) error {
	var failures []error
	for _, key := range slices.Sorted(maps.Keys(names)) {
		if ctx.Err() != nil {
			break
		}
		value, err := c.secret(ctx, names[key])
		if strings.Contains(value, "\x00") || len("TF_VAR_=")+len(key)+len(value) > maxEnvEntry {
			err = newError(CodeSecretUnavailable, "secret %q cannot be passed in the engine's environment: "+
				"it must be under 128 KiB, with no zero byte; encode or split it", names[key])
		}
		values[key], failures = value, append(failures, err)
	}
	return errors.Join(failures...)
}

// inherited reads the variables of inherit_env, and hides those that are credentials.
func (c *call) inherited() map[string]string {
	env := map[string]string{}
	for _, name := range c.inheritEnv {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
		if isCredentialEnv(name) {
			c.redactor.Add(env[name])
		}
	}
	return env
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
				c.redactor.Add(document)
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

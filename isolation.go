package tfdeploy

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/store"
)

// A SecretResolver gives the value of a named secret. Package secrets has one
// that reads the environment, files and Vault.
type SecretResolver interface {
	// Secret is asked for each name once a call, and again for a later stage.
	// Its errors are shown to people.
	Secret(ctx context.Context, name string) (string, error)
}

// WithSecrets sets where secrets come from. By default there are none.
func WithSecrets(resolver SecretResolver) Option {
	return func(s *settings) error { s.resolver = resolver; return nil }
}

// WithInheritEnv names variables of the host's environment that the engine gets
// too, such as HTTPS_PROXY. By default it gets only PATH, TZ and LANG.
func WithInheritEnv(names ...string) Option {
	return func(s *settings) error {
		s.inheritEnv = slices.Clone(names)
		var faults []string
		for _, name := range names {
			if fault := access.EnvNameFault(name); fault != "" {
				faults = append(faults, fmt.Sprintf("%q %s", name, fault))
			}
		}
		return require(len(faults) == 0, "inherit_env: %s", strings.Join(faults, "; "))
	}
}

// WithCacheDir sets where verified providers, unpacked artifacts, child modules
// and engines are kept. One user's processes may share it. The default is
// tfdeploy in [os.UserCacheDir].
func WithCacheDir(dir string) Option {
	return func(s *settings) error { return setDir(&s.cacheDir, dir, "cache") }
}

// WithCacheLimit bounds the cache, apart from what is in use. The default is 10 GiB.
func WithCacheLimit(bytes int64) Option {
	return func(s *settings) error {
		s.cacheLimit = bytes
		return require(bytes > 0, "the cache limit is %d, but must be above zero", bytes)
	}
}

// WithWorkDir sets where calls make their private directories. The default is [os.TempDir].
func WithWorkDir(dir string) Option {
	return func(s *settings) error { return setDir(&s.workDir, dir, "work") }
}

// WithRecoveryDir sets where a state is kept that its backend refused. It must
// outlive the process, and so in a container be on a volume. The default is
// tfdeploy/recovery in $XDG_STATE_HOME, or else in ~/.local/state.
func WithRecoveryDir(dir string) Option {
	return func(s *settings) error { return setDir(&s.recoveryDir, dir, "recovery") }
}

func setDir(field *string, dir, purpose string) (err error) {
	if dir == "" {
		return fmt.Errorf("the %s directory is empty", purpose)
	}
	*field, err = filepath.Abs(dir)
	return err
}

// sources are all that an engine gets from the host.
func (c *call) sources() access.Sources {
	sources := access.Sources{InheritEnv: c.inheritEnv}
	if c.resolver != nil {
		sources.Secret = c.resolver.Secret
	}
	if c.backend != nil {
		sources.Place = func(ctx context.Context, t spec.Target) (access.Placement, error) {
			return place(ctx, c.backend, c.req, t)
		}
	}
	return sources
}

// machine is all that a call may touch here.
func (s *settings) machine() sandbox.Machine {
	return sandbox.Machine{
		WorkDir: s.workDir, CacheDir: s.cacheDir, Cache: store.New(filepath.Join(s.cacheDir, "store"), s.cacheLimit),
		Recovery: recovery.Dir(s.recoveryDir), Engines: s.engines, Mirror: s.providerMirror, Grace: s.grace, Launch: launcherOf(s.engine),
	}
}

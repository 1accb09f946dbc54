package tfdeploy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

const (
	defaultArtifactType = "terraform"
	instrumentation     = "github.com/manent-deployer/tfdeploy"
)

// An Option configures a [Deployer]. A later one replaces an earlier one of its
// kind, except for [WithGuard].
type Option func(*settings) error

func (o Option) apply(s *settings) error {
	if o == nil {
		return errors.New("an option is nil")
	}
	return o(s)
}

type settings struct {
	release

	engine         Engine
	backend        Backend
	secrets        SecretResolver
	inheritEnv     []string
	providerMirror string
	grace          time.Duration
	planExpiry     time.Duration
	schemaCache    schemaCacheSettings

	artifactTypes []string
	limits        ArtifactLimits
	credentials   []ArtifactCredential
	httpClient    *http.Client

	cacheDir, workDir, recoveryDir string
	cacheLimit                     int64
}

// release is the part of the settings that may differ between a plan and its apply.
type release struct {
	guards      []*Guard // pointers, since a guard need not be comparable
	schedule    Schedule
	concurrency int
	onEvent     func(Event)
	logger      *slog.Logger
	tracer      trace.Tracer
}

func defaultSettings() settings {
	s := settings{
		engine: Binary("tofu"), artifactTypes: []string{defaultArtifactType},
		grace: 5 * time.Minute, planExpiry: 72 * time.Hour, cacheLimit: 10 << 30,
		release: release{logger: slog.New(slog.DiscardHandler), tracer: noop.Tracer{}},
	}
	s.workDir, _ = filepath.Abs(os.TempDir())
	s.cacheDir = filepath.Join(s.workDir, fmt.Sprint("tfdeploy-cache-", os.Getuid()))
	if dir, err := os.UserCacheDir(); err == nil && filepath.IsAbs(dir) {
		s.cacheDir = filepath.Join(dir, "tfdeploy")
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		s.recoveryDir = filepath.Join(dir, "tfdeploy", "recovery")
	} else if dir, _ := os.UserHomeDir(); filepath.IsAbs(dir) {
		s.recoveryDir = filepath.Join(dir, ".local", "state", "tfdeploy", "recovery")
	}
	return s
}

// WithEngine chooses the engine. The default is Binary("tofu").
func WithEngine(engine Engine) Option {
	return func(s *settings) error { s.engine = engine; return require(engine != nil, "the engine is nil") }
}

// WithBackend replaces every module's backend block. By default, and with nil,
// the module's own block is used, with the backend.* parameters.
func WithBackend(backend Backend) Option {
	return func(s *settings) error { s.backend = backend; return nil }
}

// WithSecrets sets where secrets come from. By default there are none.
func WithSecrets(resolver SecretResolver) Option {
	return func(s *settings) error { s.secrets = resolver; return nil }
}

// WithGuard adds a guard, which sees each plan that the built-in ones have passed.
func WithGuard(guard Guard) Option {
	return func(s *settings) error {
		s.guards = append(slices.Clip(s.guards), &guard)
		return require(guard != nil, "a guard is nil")
	}
}

// WithSchedule makes [Deployer.Deploy] and [Deployer.Apply] go in stages. By
// default, and with nil, all targets are one stage.
func WithSchedule(schedule Schedule) Option {
	return func(s *settings) error { s.schedule = schedule; return nil }
}

// WithConcurrency sets how many targets a call applies at once. The default is
// one, or with a [Schedule] as many as its batches allow. Plans are bounded by
// the machine's cores and memory instead.
func WithConcurrency(n int) Option {
	return func(s *settings) error {
		s.concurrency = n
		return require(n >= 1, "concurrency is %d, but must be 1 or more", n)
	}
}

// WithGracePeriod sets how long an interrupted engine may take to finish what it
// has started, before it is told to abandon that. The default is 5 minutes.
func WithGracePeriod(grace time.Duration) Option {
	return func(s *settings) error {
		s.grace = grace
		return require(grace > 0, "the grace period is %s, but must be above zero", grace)
	}
}

// WithPlanExpiry sets for how long a plan may be applied. The default is 72 hours.
func WithPlanExpiry(expiry time.Duration) Option {
	return func(s *settings) error {
		s.planExpiry = expiry
		return require(expiry > 0, "the plan expiry is %s, but must be above zero", expiry)
	}
}

// WithInheritEnv names variables of the host's environment that the engine gets
// too, such as HTTPS_PROXY. By default it gets only PATH, TZ and LANG.
func WithInheritEnv(names ...string) Option {
	return func(s *settings) error {
		s.inheritEnv = slices.Clone(names)
		var faults []string
		for _, name := range names {
			if fault := envNameFault(name); fault != "" {
				faults = append(faults, fmt.Sprintf("%q %s", name, fault))
			}
		}
		return require(len(faults) == 0, "inherit_env: %s", strings.Join(faults, "; "))
	}
}

// WithProviderMirror takes all providers from an https network mirror, or from a
// directory given by its absolute path. By default they come from their registries.
func WithProviderMirror(mirror string) Option {
	return func(s *settings) error {
		if s.providerMirror = mirror; filepath.IsAbs(mirror) {
			return nil
		}
		s.providerMirror = strings.TrimSuffix(mirror, "/") + "/"
		u, err := url.Parse(mirror)
		return require(err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil,
			"the provider mirror must be an absolute directory, or an https URL without credentials")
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

// WithEvents reports progress. Within one call the handler is never run twice at
// once, and the call waits for it. By default nothing is reported.
func WithEvents(handler func(Event)) Option {
	return func(s *settings) error { s.onEvent = handler; return nil }
}

// WithLogger logs calls, phases, engine commands and failures. By default nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) error { s.logger = cmp.Or(logger, slog.New(slog.DiscardHandler)); return nil }
}

// WithTracerProvider records a span for each call, target and phase, and passes
// the phase's on to the engine as TRACEPARENT. By default there are no spans.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(s *settings) error {
		if s.tracer = (noop.Tracer{}); provider != nil {
			s.tracer = provider.Tracer(instrumentation)
		}
		return nil
	}
}

func setDir(field *string, dir, purpose string) (err error) {
	if dir == "" {
		return fmt.Errorf("the %s directory is empty", purpose)
	}
	*field, err = filepath.Abs(dir)
	return err
}

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

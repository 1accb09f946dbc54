package config

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/install"
)

// A Machine is what config.yml says.
type Machine struct {
	// Options are for [tfdeploy.New]. What the file leaves out has the library's default.
	Options []tfdeploy.Option
	// Concurrency and RecoveryDir repeat two of them, and are zero unless the file sets them.
	Concurrency int
	RecoveryDir string

	descriptorPolicy []string
	credentials      []tfdeploy.ArtifactCredential
}

// ReadMachine reads config.yml, or manent's own file. Without a path it gives the defaults.
func ReadMachine(path string) (*Machine, error) {
	var wrong mistakes
	machine, _ := wrong.readMachine(path)
	return machine, wrong.err()
}

func (m *mistakes) readMachine(path string) (machine *Machine, parsed bool) {
	c := readConfig(path, m)
	return c.machine(m), !c.unreadable
}

type config struct {
	Binary              string `json:"binary"`
	Version             string `json:"version"`
	VersionFromArtifact bool   `json:"version_from_artifact"`
	EngineMirror        string `json:"engine_mirror"`
	ProviderMirror      string `json:"provider_mirror"`
	SchemaCache         bool   `json:"schema_cache"`

	PluginCacheDir string    `json:"plugin_cache_dir"`
	CacheLimit     *byteSize `json:"cache_limit"`
	WorkDir        string    `json:"work_dir"`
	RecoveryDir    string    `json:"recovery_dir"`
	LocalStateDir  string    `json:"local_state_dir"`

	Concurrency *int           `json:"concurrency"`
	GracePeriod *time.Duration `json:"grace_period"`
	PlanExpiry  *time.Duration `json:"plan_expiry"`
	InheritEnv  []string       `json:"inherit_env"`

	ArtifactTypes  []string `json:"artifact_types"`
	ArtifactLimits struct {
		Download byteSize `json:"download"`
		Unpacked byteSize `json:"unpacked"`
		Entries  int      `json:"entries"`
	} `json:"artifact_limits"`
	ArtifactCredentials []artifactCredential `json:"artifact_credentials"`
	DescriptorPolicy    struct {
		Params []string `json:"params"`
	} `json:"descriptor_policy"`

	path       string
	unreadable bool
}

type artifactCredential struct {
	Prefix   string `json:"prefix"`
	Username string `json:"username"`
	Secret   string `json:"secret"`
}

// A byteSize is written as 1048576, 500MB or 2GiB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The parser drops commas, and would read 1,5GB as fifteen.
	if err != nil || n == 0 || n > math.MaxInt64 || slices.Contains(text, ',') {
		return errors.New("it must be a size above zero, such as 500MB or 2GiB")
	}
	*s = byteSize(n)
	return nil
}

// readConfig reads config.yml, or manent's own file. Without a path it gives the defaults.
func readConfig(path string, wrong *mistakes) *config {
	cfg := &config{path: path}
	if path == "" {
		return cfg
	}
	root, err := readDocument(path)
	if err != nil {
		wrong.include(err)
		cfg.unreadable = true
		return cfg
	}
	d, into := newDecoder(path, wrong), reflect.ValueOf(cfg).Elem()
	plugins := d.member(root, "plugins")
	if plugins == nil {
		d.decode(root, "", into)
	} else if ours := d.member(plugins, "terraform"); ours == nil {
		d.mistake(plugins, "plugins has no terraform; put the settings under plugins.terraform, or at the top of a file of their own")
	} else if ours.Kind != yaml.MappingNode {
		d.decode(ours, "plugins.terraform", into)
	} else {
		// Other keys are manent's own, unless they look like a mistyped one of ours.
		fields := fieldsOf(into.Type())
		d.fill(slices.DeleteFunc(d.entries(ours), func(e entry) bool { return nearKey(e.key.Value, fields) == "" }), "plugins.terraform", into)
	}
	return cfg
}

// machine leaves out a setting that the library refuses, so that validation can go on.
func (c *config) machine(wrong *mistakes) *Machine {
	var accepted []tfdeploy.Option
	set := func(key string, option tfdeploy.Option) {
		_, err := tfdeploy.New(option)
		for _, text := range listed(err) {
			wrong.Add("%s: %s: %s", c.path, key, strings.TrimPrefix(text, key+": "))
		}
		if err == nil {
			accepted = append(accepted, option)
		}
	}
	setDir := func(key, dir string, option func(string) tfdeploy.Option) {
		if dir != "" {
			set(key, option(locate(c.path, dir)))
		}
	}
	set("binary", tfdeploy.WithEngine(c.engine(wrong)))
	setDir("provider_mirror", c.ProviderMirror, tfdeploy.WithProviderMirror)
	setDir("plugin_cache_dir", c.PluginCacheDir, tfdeploy.WithCacheDir)
	setDir("work_dir", c.WorkDir, tfdeploy.WithWorkDir)
	setDir("recovery_dir", c.RecoveryDir, tfdeploy.WithRecoveryDir)
	setDir("local_state_dir", c.LocalStateDir, func(dir string) tfdeploy.Option { return tfdeploy.WithBackend(tfdeploy.LocalBackend(dir)) })
	if c.SchemaCache {
		set("schema_cache", tfdeploy.WithSchemaCache())
	}
	if c.CacheLimit != nil {
		set("cache_limit", tfdeploy.WithCacheLimit(int64(*c.CacheLimit)))
	}
	if c.Concurrency != nil {
		set("concurrency", tfdeploy.WithConcurrency(*c.Concurrency))
	}
	if c.GracePeriod != nil {
		set("grace_period", tfdeploy.WithGracePeriod(*c.GracePeriod))
	}
	if c.PlanExpiry != nil {
		set("plan_expiry", tfdeploy.WithPlanExpiry(*c.PlanExpiry))
	}
	if len(c.ArtifactTypes) > 0 {
		set("artifact_types", tfdeploy.WithArtifactTypes(c.ArtifactTypes...))
	}
	set("inherit_env", tfdeploy.WithInheritEnv(c.InheritEnv...))
	limits := c.ArtifactLimits
	set("artifact_limits", tfdeploy.WithArtifactLimits(tfdeploy.ArtifactLimits{
		DownloadBytes: int64(limits.Download), UnpackedBytes: int64(limits.Unpacked), Entries: limits.Entries,
	}))
	var credentials []tfdeploy.ArtifactCredential
	for _, credential := range c.ArtifactCredentials {
		credentials = append(credentials, tfdeploy.ArtifactCredential(credential))
	}
	set("artifact_credentials", tfdeploy.WithArtifactCredentials(credentials...))
	machine := &Machine{Options: accepted, RecoveryDir: locate(c.path, c.RecoveryDir), descriptorPolicy: c.DescriptorPolicy.Params, credentials: credentials}
	if c.Concurrency != nil {
		machine.Concurrency = *c.Concurrency
	}
	return machine
}

func (c *config) engine(wrong *mistakes) tfdeploy.Engine {
	binary := cmp.Or(c.Binary, "tofu")
	if binary != "tofu" && binary != "terraform" && !filepath.IsAbs(binary) {
		wrong.Add("%s: binary is %q, but must be tofu, terraform or an absolute path", c.path, binary)
	}
	if c.Version == "" && !c.VersionFromArtifact {
		if c.EngineMirror != "" {
			wrong.Add("%s: engine_mirror does nothing without version or version_from_artifact", c.path)
		}
		return tfdeploy.Binary(binary)
	}
	var options []install.Option
	if filepath.IsAbs(binary) {
		options = append(options, install.WithBinary(binary))
	}
	if c.VersionFromArtifact {
		options = append(options, install.WithArtifactVersion())
	}
	if c.EngineMirror != "" {
		options = append(options, install.WithMirror(c.EngineMirror))
	}
	if strings.Contains(filepath.Base(binary), "terraform") {
		return install.Terraform(c.Version, options...)
	}
	return install.OpenTofu(c.Version, options...)
}

// locate makes a path that a file names absolute, as seen from that file. A URL stays as it is.
func locate(file, path string) string {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	path = filepath.Join(filepath.Dir(file), path)
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

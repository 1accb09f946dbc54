package tfdeploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/pattern"
	"github.com/manent-deployer/tfdeploy/internal/store"
	"github.com/manent-deployer/tfdeploy/internal/tree"
	"github.com/manent-deployer/tfdeploy/internal/workdir"
)

const (
	// A socket's path has room for about 104 bytes, of which providers add 17.
	longestSocketDir = 80
	// Plain variables beyond these sizes go into a file, to leave the environment room for secrets.
	largestEnvVariable = 32 << 10
	allEnvVariables    = 256 << 10
)

var (
	envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	// reservedEnv would change the engine's arguments, variables, workspace,
	// directories, configuration, logs or providers.
	reservedEnv = []string{
		"PATH", "HOME", "TMPDIR", "TZ", "LANG", "PWD", "XDG_CONFIG_*", "XDG_DATA_*", "XDG_CACHE_HOME",
		"LD_PRELOAD", "LD_AUDIT", "DYLD_*", "TERRAFORM_CONFIG*", "TOFU_*",
		"TF_CLI_*", "TF_VAR_*", "TF_WORKSPACE", "TF_DATA_DIR", "TF_LOG*", "TF_TEMP_LOG_PATH", "TF_INPUT", "TF_IN_AUTOMATION",
		"TF_PLUGIN_*", "TF_REATTACH_*", "TF_DISABLE_PLUGIN_TLS", "TF_SKIP_PROVIDER_VERIFY", "TF_STATE_PERSIST_INTERVAL",
		"TF_CLOUD_*", "TF_FORCE_LOCAL_BACKEND", "TF_WARN_OUTPUT_ERRORS", "TF_STACKS_*", "TF_ENABLE_*", "TF_X_*",
		"PLUGIN_UNIX_SOCKET_*", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_*_PORT", "PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC",
	}
)

// envNameFault says why a variable of this name may not be set, if it may not.
func envNameFault(name string) string {
	if !envName.MatchString(name) {
		return "does not name an environment variable"
	} else if slices.ContainsFunc(reservedEnv, func(p string) bool { return pattern.Glob(p, name) }) {
		return "is reserved, because it would change how the engine runs"
	}
	return ""
}

// A sandbox is the private directory of one run. It keeps runs from each other
// and from the host's configuration; it does not confine a module's code.
type sandbox string

// Places in a sandbox.
const (
	sourceDir  = "src"
	dataDir    = "data"
	modulesDir = "data/modules"
	tempDir    = "tmp"

	backendSettings = "home/backend.hcl"
)

func (s sandbox) path(parts ...string) string {
	return filepath.Join(append([]string{string(s)}, parts...)...)
}

func (s sandbox) home() string      { return s.path("home") }
func (s sandbox) log() string       { return s.path(workdir.LogDir) }
func (s sandbox) cliConfig() string { return s.path("home", "cli.tfrc.json") }

func (s sandbox) cliConfigEnv() string { return "TF_CLI_CONFIG_FILE=" + s.cliConfig() }

func (s sandbox) create(mirror string) error {
	for _, dir := range []string{s.home(), s.log(), s.path(tempDir), s.path(modulesDir)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	// JSON, because the engines read this file with HCL 1, whose escapes differ from HCL 2's.
	type source struct {
		Path string `json:"path,omitempty"`
		URL  string `json:"url,omitempty"`
	}
	var config struct {
		DisableCheckpoint bool                  `json:"disable_checkpoint"`
		Installation      []map[string][]source `json:"provider_installation,omitempty"`
	}
	if config.DisableCheckpoint = true; filepath.IsAbs(mirror) {
		config.Installation = []map[string][]source{{"filesystem_mirror": {{Path: mirror}}}}
	} else if mirror != "" {
		config.Installation = []map[string][]source{{"network_mirror": {{URL: mirror}}}}
	}
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(s.cliConfig(), data, 0o600)
}

// environ is the environment of every engine command.
func (s sandbox) environ() []string {
	env := []string{
		"HOME=" + s.home(), "TMPDIR=" + s.path(tempDir), s.cliConfigEnv(),
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1",
		// The providers' sockets are in this private directory, so TLS on them only costs time.
		"TF_DISABLE_PLUGIN_TLS=1",
	}
	for _, name := range []string{"PATH", "TZ", "LANG"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (r *run) box() sandbox { return sandbox(filepath.Join(r.call.dir.Path, r.name)) }

// moduleDir is the engine's working directory.
func (r *run) moduleDir() string { return r.box().path(sourceDir, r.call.artifact.moduleDir) }

// relative names a place in the sandbox as seen from the module. Unlike an
// absolute path, that is the same in every run, and so is path.module.
func (r *run) relative(place string) string {
	path, _ := filepath.Rel(r.moduleDir(), r.box().path(place))
	return path
}

// environ is the sandbox's environment with the target's own added.
func (r *run) environ() []string {
	env := append(r.box().environ(), "TF_DATA_DIR="+r.relative(dataDir))
	// A provider announces its socket in a line whose fields are between bars.
	if dir := r.box().path(tempDir); len(dir) > longestSocketDir || strings.ContainsAny(dir, "|\n") {
		env = append(env, "PLUGIN_UNIX_SOCKET_DIR="+r.relative(tempDir))
	}
	if r.selected != "" {
		env = append(env, "TF_WORKSPACE="+r.selected)
	}
	for name, value := range r.env {
		env = append(env, name+"="+value)
	}
	small, _ := r.variables()
	for name, value := range small {
		env = append(env, "TF_VAR_"+name+"="+value)
	}
	return append(env, r.traceEnv()...)
}

// variables splits those that the module declares into the environment's and the file's.
func (r *run) variables() (small, large map[string]string) {
	small, large = map[string]string{}, map[string]string{}
	declared, size := r.call.artifact.module.Variables, 0
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if value, ok := r.secretVars[name]; ok {
			small[name] = value
		} else if value, ok = r.params.Vars[name]; !ok {
			continue
		} else if len(value) > largestEnvVariable || size+len(value) > allEnvVariables || strings.Contains(value, "\x00") {
			large[name] = value
		} else {
			small[name], size = value, size+len(value)
		}
	}
	return small, large
}

// checkOut makes the run's own copy of the module, as its plan left it if it has one.
func (r *run) checkOut() error {
	c, box := r.call, r.box()
	r.selected, r.shown = "", false
	if err := errors.Join(tree.Remove(string(box)), box.create(c.providerMirror)); err != nil {
		return err
	}
	if err := r.copyCached("the unpacked artifact", c.artifact.entry, box.path(sourceDir)); err != nil {
		return err
	}
	if err := module.RemoveDistractions(r.moduleDir()); err != nil {
		return err
	}
	if err := r.passVariables(); err != nil {
		return err
	}
	if r.backend.Type != "" {
		if err := module.OverrideBackend(r.moduleDir(), r.backend.Type); err != nil {
			return err
		}
	}
	return errors.Join(copyIfAny(c.sharedModules(), box.path(modulesDir)), copyIfAny(r.madeDir(), string(box)))
}

// passVariables sees to it that the parameters reach the module, and win.
func (r *run) passVariables() error {
	declared := r.call.artifact.module.Variables
	var names []string
	for _, name := range slices.Sorted(maps.Keys(merged(r.params.Vars, r.secretVars))) {
		if _, ok := declared[name]; ok {
			names = append(names, name)
		} else {
			r.warn(WarningUndeclaredVariable, fmt.Sprintf("the module declares no variable %q, so its value is not used", name))
		}
	}
	// Packed files would beat the environment, which is the only way in for a secret.
	yielded, err := module.YieldTFVars(r.moduleDir(), names)
	if fault, ok := errors.AsType[*module.SyntaxError](err); ok {
		return r.call.invalidArtifact("%v", fault)
	} else if err != nil {
		return err
	}
	for _, y := range yielded {
		r.warn(WarningOverriddenVariable, fmt.Sprintf("variable %q is also set in the artifact's %s; the parameter wins", y.Variable, y.File))
	}
	_, large := r.variables()
	err = module.WriteVariables(r.moduleDir(), large, declared)
	if _, ofDisk := errors.AsType[*os.PathError](err); err != nil && !ofDisk {
		return newError(CodePlanFailed, "%v; nothing was applied", err) // as the engine would say of a small value
	}
	return err
}

// copyCached checks an entry after it has been read, so that no change in between goes unseen.
func (r *run) copyCached(what string, entry *store.Entry, into string) error {
	if err := tree.Copy(entry.Dir, into); err != nil {
		return err
	} else if !entry.Intact() {
		return r.tampered(what, entry.Dir)
	}
	return nil
}

func (r *run) tampered(what, dir string) *Error {
	e := newError(r.phase.failure(), "%s in the cache was changed after it was verified, and was not used; "+
		"find out what wrote to %s, and try again, which replaces it", what, dir)
	e.Retryable = true
	return e
}

func copyIfAny(from, to string) error {
	if _, err := os.Lstat(from); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return tree.Copy(from, to)
}

func merged(all ...map[string]string) map[string]string {
	sum := map[string]string{}
	for _, m := range all {
		maps.Copy(sum, m)
	}
	return sum
}

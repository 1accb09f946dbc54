package tfdeploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/mistake"
	"github.com/manent-deployer/tfdeploy/internal/pattern"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

const (
	defaultWorkspace   = spec.DefaultWorkspace
	defaultTimeout     = time.Hour
	defaultLockTimeout = 30 * time.Second
	maxParallelism     = 256
)

// Params say how to deploy. The zero value is the safe default. Each field's
// comment starts with its name in the flat form that [ParseParams] reads.
//
// The workspace and the values of all five maps expand the placeholders {host},
// {application}, {artifact}, {environment}, {tenant} and {labels.NAME}.
type Params struct {
	// workspace: each target's workspace. The default is "default".
	Workspace string `json:"workspace,omitempty"`
	// backend_type: the backend of a module that has no backend block.
	BackendType string `json:"backend_type,omitempty"`
	// backend.KEY: backend settings. Dotted keys nest.
	Backend map[string]string `json:"backend,omitempty"`
	// var.NAME: input variables, read as the engine reads TF_VAR_NAME.
	Vars map[string]string `json:"vars,omitempty"`
	// Values are input variables of any type, as JSON: see [ValuesOf]. They have
	// no flat form. Placeholders expand in their strings.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// var_files: tfvars files in the artifact, from the root module's directory.
	// They expand placeholders. Later ones win, and variables win over all.
	VarFiles []string `json:"var_files,omitempty"`
	// secret_var.NAME: input variables whose values name secrets.
	SecretVars map[string]string `json:"secret_vars,omitempty"`
	// env.NAME: environment variables whose values name secrets.
	SecretEnv map[string]string `json:"secret_env,omitempty"`
	// plain_env.NAME: environment variables that are no secret.
	PlainEnv map[string]string `json:"plain_env,omitempty"`
	// Verbatim lists flat keys, such as "var.url", whose values are taken as they
	// are, with no placeholder expanded. It is for values that were imported.
	Verbatim []string `json:"verbatim,omitempty"`

	// claim_state: accept a state that has another owner, or an empty one where
	// the target had objects.
	ClaimState bool `json:"claim_state,omitempty"`
	// require_locking=false: accept a backend that takes no lock.
	AllowUnlocked bool `json:"allow_unlocked,omitempty"`

	// max_destroy: the most objects that one target's plan may destroy or forget. The default is none.
	MaxDestroy int `json:"max_destroy,omitempty"`
	// protect: addresses that may be neither destroyed nor forgotten. In a
	// pattern * matches anything, and an address covers all that is below it.
	Protect []string `json:"protect,omitempty"`
	// allow_destroy: patterns of addresses that do not count against MaxDestroy.
	AllowDestroy []string `json:"allow_destroy,omitempty"`

	// module_dir: the root module's directory in the artifact. By default it is
	// the artifact's root, or its only directory.
	ModuleDir string `json:"module_dir,omitempty"`
	// require_lock_file=false: accept a module without .terraform.lock.hcl, and child modules that float.
	AllowMissingLockFile bool `json:"allow_missing_lock_file,omitempty"`
	// parallelism: the engine's -parallelism, 1 to 256. The default is the engine's.
	Parallelism int `json:"parallelism,omitempty"`
	// timeout: the longest that the engine may spend on one target, not
	// counting the wait for its turn. The default is an hour.
	Timeout time.Duration `json:"timeout,omitempty"`
	// lock_timeout: how long to wait for a state's lock. The default, for nil, is 30 seconds.
	LockTimeout *time.Duration `json:"lock_timeout,omitempty"`
}

// ParseParams reads the flat form of parameters. Its error lists every mistake.
// The parameters that it could read are returned all the same, so that a host
// can add what [Deployer.Validate] finds.
func ParseParams(flat map[string]string) (Params, error) {
	var params Params
	var wrong mistakes
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		wrong.setParam(&params, key, flat[key])
	}
	return params, wrong.err()
}

func (m *mistakes) setParam(p *Params, key, value string) {
	prefix, name, dotted := strings.Cut(key, ".")
	if family, ok := p.families()[prefix]; ok && dotted {
		put(family, name, value)
	} else if parse, ok := scalarParams[key]; !ok {
		m.Add("unknown parameter %q; the nearest known one is %q", key, nearestParam(key))
	} else if want := parse(p, value); want != "" {
		m.Add("%s is %q, but must be %s", key, value, want)
	}
}

// flat undoes [ParseParams]. It leaves out defaults, so that a sealed plan,
// which is bound to it, outlives the arrival of new parameters.
func (p *Params) flat() map[string]string {
	flat := map[string]string{}
	for prefix, family := range p.families() {
		for name, value := range *family {
			flat[prefix+"."+name] = value
		}
	}
	set := func(key, value, standard string) {
		if value != standard {
			flat[key] = value
		}
	}
	set("workspace", cmp.Or(p.Workspace, defaultWorkspace), defaultWorkspace)
	set("backend_type", p.BackendType, "")
	set("var_files", strings.Join(p.VarFiles, ","), "")
	set("module_dir", p.ModuleDir, "")
	set("protect", strings.Join(p.Protect, ","), "")
	set("allow_destroy", strings.Join(p.AllowDestroy, ","), "")
	set("max_destroy", strconv.Itoa(p.MaxDestroy), "0")
	set("parallelism", strconv.Itoa(p.Parallelism), "0")
	set("timeout", cmp.Or(p.Timeout, defaultTimeout).String(), defaultTimeout.String())
	set("lock_timeout", p.lockTimeout().String(), defaultLockTimeout.String())
	set("require_lock_file", strconv.FormatBool(!p.AllowMissingLockFile), "true")
	set("require_locking", strconv.FormatBool(!p.AllowUnlocked), "true")
	set("claim_state", strconv.FormatBool(p.ClaimState), "false")
	return flat
}

// bound is what a sealed plan is bound to. The two that it leaves out only decide whether a plan may be made.
func (p Params) bound() map[string]string {
	p.ClaimState, p.AllowUnlocked = false, false
	return p.flat()
}

func (p Params) clone() Params {
	for _, family := range p.families() {
		*family = maps.Clone(*family)
	}
	p.Verbatim, p.Protect, p.AllowDestroy = slices.Clone(p.Verbatim), slices.Clone(p.Protect), slices.Clone(p.AllowDestroy)
	p.LockTimeout, p.Values, p.VarFiles = clonePointer(p.LockTimeout), cloneValues(p.Values), slices.Clone(p.VarFiles)
	return p
}

// families maps each prefix of the flat form to its field.
func (p *Params) families() map[string]*map[string]string {
	return map[string]*map[string]string{
		"backend": &p.Backend, "var": &p.Vars, "secret_var": &p.SecretVars, "env": &p.SecretEnv, "plain_env": &p.PlainEnv,
	}
}

// twins pairs the prefixes that set the same thing, as a secret or not.
var twins = map[string]string{"var": "secret_var", "secret_var": "var", "env": "plain_env", "plain_env": "env"}

// scalarParams has a parser for each parameter. It sets the field, or says what it wanted.
var scalarParams = map[string]func(p *Params, text string) (want string){
	"workspace":     func(p *Params, text string) string { p.Workspace = text; return "" },
	"module_dir":    func(p *Params, text string) string { p.ModuleDir = text; return "" },
	"backend_type":  func(p *Params, text string) string { p.BackendType = text; return "" },
	"var_files":     func(p *Params, text string) string { p.VarFiles = pattern.Split(text); return "" },
	"protect":       func(p *Params, text string) string { p.Protect = pattern.Split(text); return "" },
	"allow_destroy": func(p *Params, text string) string { p.AllowDestroy = pattern.Split(text); return "" },
	"max_destroy": func(p *Params, text string) string {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return "a whole number, 0 or more"
		}
		p.MaxDestroy = n
		return ""
	},
	"parallelism": func(p *Params, text string) string {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > maxParallelism {
			return fmt.Sprintf("a whole number from 1 to %d", maxParallelism)
		}
		p.Parallelism = n
		return ""
	},
	"timeout": func(p *Params, text string) string {
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			return "a duration above zero, such as 45m"
		}
		p.Timeout = d
		return ""
	},
	"lock_timeout": func(p *Params, text string) string {
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			return "a duration, such as 0s or 2m"
		}
		p.LockTimeout = &d
		return ""
	},
	"require_lock_file": switchParam(func(p *Params, on bool) { p.AllowMissingLockFile = !on }),
	"require_locking":   switchParam(func(p *Params, on bool) { p.AllowUnlocked = !on }),
	"claim_state":       switchParam(func(p *Params, on bool) { p.ClaimState = on }),
}

func switchParam(set func(p *Params, on bool)) func(*Params, string) string {
	return func(p *Params, text string) string {
		on, err := strconv.ParseBool(text)
		if err != nil {
			return "true or false"
		}
		set(p, on)
		return ""
	}
}

func nearestParam(key string) string {
	_, name, _ := strings.Cut(key, ".")
	if name == "" {
		name = "NAME"
	}
	known := slices.Sorted(maps.Keys(scalarParams))
	for _, prefix := range slices.Sorted(maps.Keys(new(Params).families())) {
		known = append(known, prefix+"."+name)
	}
	nearest, _ := mistake.Nearest(key, known)
	return nearest
}

func (p *Params) lockTimeout() time.Duration {
	if p.LockTimeout == nil {
		return defaultLockTimeout
	}
	return *p.LockTimeout
}

// MergeParams adds the flat parameters of a deploy descriptor, which comes from
// the artifact's authors, to those of the environment, which come from its
// operators. The descriptor may set only keys that match a pattern in allowed,
// which for nil is "var.*", and may change nothing that the environment sets.
// The error lists every key that was left out.
func MergeParams(environment, descriptor map[string]string, allowed []string) (map[string]string, error) {
	if allowed == nil {
		allowed = []string{"var.*"}
	}
	merged := maps.Clone(environment)
	var wrong mistakes
	for _, key := range slices.Sorted(maps.Keys(descriptor)) {
		if !slices.ContainsFunc(allowed, func(p string) bool { return pattern.Glob(p, key) }) {
			wrong.Add("the deploy descriptor may not set %q, only %q; set it in the environment's configuration", key, allowed)
		} else if taken := clash(environment, key, descriptor[key]); taken != "" {
			wrong.Add("the deploy descriptor may not set %q, because the environment sets %q", key, taken)
		} else {
			put(&merged, key, descriptor[key])
		}
	}
	return merged, wrong.err()
}

// clash returns the key of flat whose effect key=value would change, if any.
func clash(flat map[string]string, key, value string) string {
	prefix, name, _ := strings.Cut(key, ".")
	for _, other := range slices.Sorted(maps.Keys(flat)) {
		nested := prefix == "backend" && (strings.HasPrefix(key, other+".") || strings.HasPrefix(other, key+"."))
		if other == key && flat[other] != value || other == twins[prefix]+"."+name || nested {
			return other
		}
	}
	return ""
}

// put sets a key of a map that may be nil.
func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// ValuesOf makes [Params.Values] or [Target.Values] of a struct or a map, as encoding/json sees it.
func ValuesOf(variables any) (values map[string]json.RawMessage, err error) {
	encoded, err := json.Marshal(variables)
	if err == nil {
		err = json.Unmarshal(encoded, &values)
	}
	if err != nil {
		return nil, fmt.Errorf("the variables must be a struct or a map that JSON can hold: %w", err)
	}
	return values, nil
}

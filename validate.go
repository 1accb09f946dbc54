package tfdeploy

import (
	"cmp"
	"encoding/hex"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/fetch"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/pattern"
	"github.com/manent-deployer/tfdeploy/internal/placeholder"
)

var workspaceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,89}$`)

// inputs are one target and its parameters: valid, expanded, and with its own variables merged in.
type inputs struct {
	target Target
	params Params
}

func (s *settings) validate(req Request) ([]inputs, error) {
	var wrong mistakes
	wrong.checkName("application", req.Application)
	wrong.checkName("environment", req.Environment)
	if req.Tenant != "" {
		wrong.checkName("tenant", req.Tenant)
	}
	wrong.checkArtifact(req.Artifact, s.artifactTypes)
	wrong.checkRanges(req.Params)
	wrong.checkExports(req.Exports)
	if len(req.Targets) == 0 {
		wrong.Add("the request has no targets")
		wrong.checkNames(req.Params)
	}

	var all []inputs
	hosts, states := map[string]bool{}, map[string]string{}
	for _, target := range req.Targets {
		wrong.checkName("a target's host", target.Host)
		if hosts[target.Host] {
			wrong.Add("target %q is listed twice", target.Host)
			continue
		}
		hosts[target.Host] = true
		in, expanded := wrong.expand(req, target)
		wrong.checkNames(in.params)
		all = append(all, in)
		if s.backend == nil && expanded {
			wrong.checkOwnState(states, in.stateKey(), target.Host)
		}
	}
	return all, wrong.err()
}

func (m *mistakes) checkName(what, name string) {
	if strings.TrimSpace(name) == "" {
		m.Add("%s is missing", what)
	} else if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		m.Add("%s, %q, has characters that cannot be printed", what, name)
	}
}

func (m *mistakes) checkArtifact(artifact Artifact, types []string) {
	m.checkName("the artifact's name", artifact.Name)
	m.checkName("the artifact's version", artifact.Version)
	if kind := cmp.Or(artifact.Type, defaultArtifactType); !slices.Contains(types, kind) {
		m.Add("the artifact's type is %q, but artifact_types has only %q", kind, types)
	}
	if artifact.Source == "" {
		m.Add("the artifact's source is missing")
	} else if err := fetch.Check(artifact.Source); err != nil {
		m.Add("the artifact's source: %v", err)
	}
	if sum, err := hex.DecodeString(artifact.SHA256); err != nil || len(sum) != 0 && len(sum) != 32 {
		m.Add("the artifact's sha256 is %q, but must be 64 hexadecimal digits", artifact.SHA256)
	}
}

func (m *mistakes) checkRanges(p Params) {
	if p.MaxDestroy < 0 {
		m.Add("max_destroy is %d, but must be 0 or more", p.MaxDestroy)
	}
	if p.Parallelism < 0 || p.Parallelism > maxParallelism {
		m.Add("parallelism is %d, but must be from 1 to %d", p.Parallelism, maxParallelism)
	}
	if p.Timeout < 0 {
		m.Add("timeout is %s, but must be above zero", p.Timeout)
	}
	if p.lockTimeout() < 0 {
		m.Add("lock_timeout is %s, but must be 0s or more", p.lockTimeout())
	}
	if p.ModuleDir != "" && !filepath.IsLocal(p.ModuleDir) {
		m.Add("module_dir is %q, but must be a relative path inside the artifact", p.ModuleDir)
	}
	for _, address := range slices.Concat(p.Protect, p.AllowDestroy) {
		if !pattern.WellFormed(address) {
			m.Add("%q in protect or allow_destroy can match no address; write patterns such as aws_db_instance.* or module.db, between commas", address)
		}
	}
}

// expand fills in one target's placeholders. It reports false if one that may be
// part of the state's address could not be filled.
func (m *mistakes) expand(req Request, target Target) (in inputs, ok bool) {
	lookup := placeholder.Values{
		Host: target.Host, Labels: target.Labels, Application: req.Application,
		Artifact: req.Artifact.Name, Environment: req.Environment, Tenant: req.Tenant,
	}.Lookup
	ok = true
	expand := func(key, text string) string {
		expander, free := placeholder.Expand, strings.HasPrefix(key, "var.")
		if free {
			expander = placeholder.ExpandKnown
		}
		text, err := expander(text, lookup)
		if err != nil {
			m.Add("%s: %v", key, err)
			ok = ok && free
		}
		return text
	}

	in = inputs{target: target, params: req.Params}
	in.params.Workspace = cmp.Or(expand("workspace", req.Params.Workspace), defaultWorkspace)
	if ok && !workspaceName.MatchString(in.params.Workspace) {
		m.Add("workspace %q must be at most 90 letters, digits, dots, hyphens and underscores, and start with a letter or digit", in.params.Workspace)
	}
	families := in.params.families()
	for _, prefix := range slices.Sorted(maps.Keys(families)) {
		written := *families[prefix]
		*families[prefix] = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(written)) {
			if _, own := target.Vars[name]; !own || prefix != "var" {
				(*families[prefix])[name] = expand(prefix+"."+name, written[name])
			}
		}
	}
	maps.Copy(in.params.Vars, target.Vars)
	return in, ok
}

func (m *mistakes) checkNames(p Params) {
	if _, err := module.BackendSettings(p.Backend, backend.IsText); err != nil {
		m.Add("%v", err)
	}
	families := p.families()
	for _, prefix := range []string{"var", "secret_var", "env", "plain_env"} {
		isVariable, isSecret := strings.HasSuffix(prefix, "var"), prefix == "secret_var" || prefix == "env"
		for _, name := range slices.Sorted(maps.Keys(*families[prefix])) {
			key, value := prefix+"."+name, (*families[prefix])[name]
			_, twice := (*families[twins[prefix]])[name]
			switch fault := envNameFault(name); {
			case isVariable && !hclsyntax.ValidIdentifier(name):
				m.Add("%q does not name a variable", key)
			case !isVariable && fault != "":
				m.Add("%q %s", key, fault)
			case twice && isSecret:
				m.Add("%s.%s and %s are both set; keep one", twins[prefix], name, key)
			case isSecret && value == "":
				m.Add("%s must name a secret", key)
			case !utf8.ValidString(value) || !isVariable && strings.Contains(value, "\x00"):
				m.Add("%s is not text", key)
			case !isVariable && len(name+"="+value) > maxEnvEntry:
				m.Add("%s is too long for an environment variable, which must be under 128 KiB", key)
			}
		}
	}
}

// stateKey tells states apart as far as that is possible without a secret or the module.
func (in inputs) stateKey() string {
	env := maps.Clone(in.params.PlainEnv)
	maps.Copy(env, in.params.SecretEnv)
	return backend.Config{Settings: in.params.Backend}.Identity(env, in.params.Workspace)
}

// checkOwnState claims a state for host.
func (m *mistakes) checkOwnState(owners map[string]string, state, host string) {
	if owner, taken := owners[state]; taken && owner != host {
		m.Add("targets %q and %q would share one state; put {host} in the workspace, or in the backend's key or address", owner, host)
		return
	}
	owners[state] = host
}

// Package config reads deploy.yml, env.yml and config.yml as the tfdeploy
// command does. docs/config.md describes the files.
//
// [Load] gives all that a deploy needs. [ReadMachine] reads config.yml alone.
// Their errors have the code [tfdeploy.CodeInvalidRequest] and list every mistake.
package config

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// Files are the paths of a release's files.
type Files struct {
	// Descriptor is deploy.yml: what to release.
	Descriptor string
	// Environment is env.yml: where and how.
	Environment string
	// Machine is config.yml, and optional.
	Machine string
	// Reports maps the name of each import to the JSON of its deploy's [tfdeploy.Result].
	Reports map[string]string
}

// A Release is what the files say.
type Release struct {
	Request tfdeploy.Request
	// Rollout is nil if env.yml has none.
	Rollout *rollout.Config
	// Secrets maps names to references, in which paths are absolute.
	Secrets map[string]string
	Machine *Machine
	// Options are the machine's, and a resolver for Secrets.
	Options []tfdeploy.Option

	// Imports is what Request still lacks, and Sources says from which release
	// each import comes. Both are empty once [Load] has succeeded.
	Imports tfdeploy.Imports
	Sources map[string]Source
}

// Load reads the files, adds what they import from the reports, and validates
// the release. It reads no artifact, and no secret but the snapshots' key.
// The release is never nil:
// after an error it holds what could be read, and must not be deployed.
func Load(files Files) (*Release, error) {
	var wrong mistakes
	r, whole := wrong.read(files)
	if whole && wrong.addImports(r, files.Reports) {
		wrong.validate(r)
	}
	return r, wrong.err()
}

// LoadForLookup is [Load] for a host that looks imports up itself, as package
// durable does. Without reports, it leaves [Release.Imports] to that host, and
// with them the validation of the request.
func LoadForLookup(files Files) (*Release, error) {
	if len(files.Reports) > 0 {
		return Load(files)
	}
	var wrong mistakes
	r, whole := wrong.read(files)
	if whole && len(r.Sources) == 0 {
		wrong.validate(r)
	}
	return r, wrong.err()
}

// read also reports whether every part of the release could be read. If not,
// validation would only find mistakes that follow from that.
func (m *mistakes) read(files Files) (r *Release, whole bool) {
	what, hasDescriptor := m.readDescriptor(files.Descriptor)
	where, hasEnvironment := m.readEnvironment(files.Environment)
	machine, hasMachine := m.readMachine(files.Machine)
	if hasDescriptor {
		m.checkMatch(files, what, where)
	}
	r = &Release{
		Request: tfdeploy.Request{
			Application: what.Application, Environment: what.Environment, Tenant: what.Tenant, Artifact: what.Artifact,
			Params: m.mergeParams(what, where, machine.descriptorPolicy), Exports: where.Exports,
		},
		Rollout: where.Rollout,
		Secrets: m.secretRefs(files.Environment, where.Secrets),
		Machine: machine,
		Options: machine.Options,
	}
	for _, t := range where.Targets {
		values := takeValues(t.Vars.flat, func(name string) bool { return t.Vars.structured[name] })
		r.Request.Targets = append(r.Request.Targets, tfdeploy.Target{Host: t.Host, Labels: t.Labels, Vars: t.Vars.flat, Values: values})
	}
	if resolver, err := SecretResolver(r.Secrets); err == nil { // secretRefs has said what is wrong.
		r.Options = slices.Clip(append(r.Options, tfdeploy.WithSecrets(resolver)))
	}
	hasImports := m.declareImports(r, files.Environment, where)
	return r, hasDescriptor && hasEnvironment && hasMachine && hasImports
}

func (m *mistakes) mergeParams(what descriptor, where environment, policy []string) tfdeploy.Params {
	// The descriptor may not change an imported parameter either, whose value is not known yet.
	const imported = "\x00imported"
	operators := map[string]string{}
	for key := range where.ParamsFrom {
		operators[key] = imported
	}
	maps.Copy(operators, where.Params.flat)
	flat, err := tfdeploy.MergeParams(operators, what.Deploy.Params.flat, policy)
	m.include(err)
	maps.DeleteFunc(flat, func(_, value string) bool { return value == imported })

	merged, err := tfdeploy.ParseParams(flat)
	m.include(err)
	isStructured := func(key string) bool {
		_, isOperators := operators[key]
		return where.Params.structured[key] || !isOperators && what.Deploy.Params.structured[key]
	}
	merged.Values = takeValues(merged.Vars, func(name string) bool { return isStructured("var." + name) })
	if list, ok := flat["var_files"]; ok && isStructured("var_files") {
		m.include(json.Unmarshal([]byte(list), &merged.VarFiles))
	}
	return merged
}

func (m *mistakes) validate(r *Release) {
	deployer, err := tfdeploy.New(r.Options...)
	if err == nil {
		err = deployer.Validate(r.Request)
	}
	m.include(err)
	if r.Rollout != nil && len(r.Request.Targets) > 0 {
		_, err := rollout.Stages(r.Request, *r.Rollout)
		m.include(err)
	}
	// Alone, an undefined secret fails only the calls that need it.
	if len(m.List) > 0 {
		m.include(r.CheckSecrets())
	}
}

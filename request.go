package tfdeploy

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
)

// A Request asks for one artifact to be released to some targets. It is plain
// data that survives JSON, and holds the names of secrets but never their values.
type Request struct {
	Application string `json:"application"`
	Environment string `json:"environment"`
	// Tenant is optional.
	Tenant   string   `json:"tenant,omitempty"`
	Artifact Artifact `json:"artifact"`
	// Targets are applied in this order.
	Targets []Target `json:"targets"`
	Params  Params   `json:"params,omitzero"`
	// Exports picks outputs, by a name of the host's choice, for later deploys.
	Exports map[string]Export `json:"exports,omitempty"`
	// Operation is for one run, so leave it out of a request that is kept for a rollback.
	Operation Operation `json:"operation,omitzero"`
}

// An Artifact is a versioned root module.
type Artifact struct {
	// Type defaults to "terraform".
	Type string `json:"type,omitempty"`
	Name string `json:"name"`
	// Version is optional for a directory or an FS.
	Version string `json:"version"`
	// Source is a .tgz, by its path or by a file, http or https URL. It may also
	// be a directory, which is taken as [Deployer.Pack] would take it.
	Source string `json:"source"`
	// FS is a directory in place of Source, such as an embed.FS. It does not survive JSON.
	FS fs.FS `json:"-"`
	// SHA256, in hexadecimal, is checked before extraction if it is set.
	SHA256 string `json:"sha256,omitempty"`
}

// A Target is one state.
type Target struct {
	// Host is the target's name, unique within a request. Nothing connects to it.
	Host string `json:"host"`
	// Labels fill {labels.NAME} placeholders and select a rollout's waves.
	Labels map[string]string `json:"labels,omitempty"`
	// Vars are input variables of this target alone. They win over
	// [Params.Vars], and are taken as typed: no placeholder is expanded.
	Vars map[string]string `json:"vars,omitempty"`
	// Values are [Params.Values] of this target alone.
	Values map[string]json.RawMessage `json:"values,omitempty"`

	// Remote is the [TargetResult.Remote] of the last deploy, from a host that
	// deploys on several machines. An empty state in its place is [CodeWrongState].
	// One without an ID says that the last deploy, on whatever machine, left no objects.
	Remote *RemoteState `json:"remote,omitempty"`
	// Modules is a [State.Modules] from earlier. Other child modules are refused.
	Modules string `json:"modules,omitempty"`
	// ProtectedElsewhere has the [State.Protected] of the targets that the host
	// deploys in other calls. Such a pattern is no mistake, whatever it matches here.
	ProtectedElsewhere []string `json:"protected_elsewhere,omitempty"`
}

func (r Request) name() ReleaseName {
	return ReleaseName{Tenant: r.Tenant, Application: r.Application, Environment: r.Environment, Artifact: r.Artifact.Name, Version: r.Artifact.Version}
}

func (r Request) clone() Request {
	r.Targets, r.Params, r.Exports = cloneEach(r.Targets, Target.clone), r.Params.clone(), maps.Clone(r.Exports)
	r.Operation = r.Operation.clone()
	return r
}

func (t Target) clone() Target {
	t.Labels, t.Vars, t.Remote, t.ProtectedElsewhere = maps.Clone(t.Labels), maps.Clone(t.Vars), clonePointer(t.Remote), slices.Clone(t.ProtectedElsewhere)
	t.Values = cloneValues(t.Values)
	return t
}

func cloneValues(values map[string]json.RawMessage) map[string]json.RawMessage {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = slices.Clone(value)
	}
	return values
}

func cloneEach[T any](list []T, clone func(T) T) []T {
	list = slices.Clone(list)
	for i, element := range list {
		list[i] = clone(element)
	}
	return list
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

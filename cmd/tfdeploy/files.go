package main

import (
	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// A descriptor is deploy.yml: what to release.
type descriptor struct {
	APIVersion  string            `json:"apiVersion"`
	Application string            `json:"application"`
	Environment string            `json:"environment"`
	Tenant      string            `json:"tenant"`
	Artifact    tfdeploy.Artifact `json:"artifact"`
	Deploy      struct {
		Params map[string]string `json:"params"`
	} `json:"deploy"`
}

// An environment is env.yml: where and how.
type environment struct {
	Plugin      string                     `json:"plugin"`
	Targets     []target                   `json:"targets"`
	Params      map[string]string          `json:"params"`
	Secrets     []secretRef                `json:"secrets"`
	Exports     map[string]tfdeploy.Export `json:"exports"`
	Imports     map[string]importSource    `json:"imports"`
	TargetsFrom []importRef                `json:"targets_from"`
	ParamsFrom  map[string]importRef       `json:"params_from"`
	Rollout     *rollout.Config            `json:"rollout"`
}

// A target has manent's port and user too, which mean nothing for a state.
type target struct {
	tfdeploy.Target
	Port int    `json:"port"`
	User string `json:"user"`
}

type secretRef struct {
	Name string `json:"name"`
	Ref  string `json:"ref"`
}

// An importSource names the release whose exports are imported. The durable
// runner looks it up; other commands are given its report by --import.
type importSource struct {
	Current struct {
		Application string `json:"application"`
		Environment string `json:"environment"`
		Tenant      string `json:"tenant"`
		Artifact    string `json:"artifact"`
	} `json:"current"`
}

type importRef struct {
	Import string `json:"import"`
	Export string `json:"export"`
}

// readDescriptor also reports whether the file could be parsed at all.
func readDescriptor(path string, wrong *mistakes) (d descriptor, parsed bool) {
	parsed = decodeFile(path, &d, wrong)
	if d.APIVersion != "" && d.APIVersion != "manent/v1" {
		wrong.Add("%s: apiVersion is %q, but must be manent/v1", path, d.APIVersion)
	}
	d.Artifact.Source = locate(path, d.Artifact.Source)
	return d, parsed
}

// readEnvironment also reports whether the file could be parsed at all.
func readEnvironment(path string, wrong *mistakes) (e environment, parsed bool) {
	parsed = decodeFile(path, &e, wrong)
	if e.Plugin != "" && e.Plugin != "terraform" {
		wrong.Add("%s: plugin is %q, but must be terraform, for OpenTofu too", path, e.Plugin)
	}
	return e, parsed
}

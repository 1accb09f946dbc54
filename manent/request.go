package manent

import "github.com/manent-deployer/tfdeploy"

// A Request is one batch of a rollout.
type Request struct {
	// DeploymentID is only logged.
	DeploymentID string
	// Tenant is "untenanted" where there is none, and {tenant} then expands to that.
	Tenant      string
	Application string
	Environment string
	Artifact    Artifact
	Targets     []Target
	// Params are the environment's and the descriptor's, as manent has merged them.
	Params map[string]string
	// Parallelism is how many targets are applied at once. The default is one.
	Parallelism int
	// Secrets serves this request alone.
	Secrets tfdeploy.SecretResolver
}

// An Artifact is one that manent has downloaded.
type Artifact struct {
	Type      string
	Name      string
	Version   string
	LocalPath string
	SHA256    string
}

// A Target is one state.
type Target struct {
	Host   string
	Labels map[string]string
}

// translate also returns what it could read of a request with bad parameters.
func (r Request) translate() (tfdeploy.Request, error) {
	params, err := tfdeploy.ParseParams(r.Params)
	req := tfdeploy.Request{
		Tenant: r.Tenant, Application: r.Application, Environment: r.Environment, Params: params,
		Artifact: tfdeploy.Artifact{
			Type: r.Artifact.Type, Name: r.Artifact.Name, Version: r.Artifact.Version, Source: r.Artifact.LocalPath, SHA256: r.Artifact.SHA256,
		},
	}
	for _, t := range r.Targets {
		req.Targets = append(req.Targets, tfdeploy.Target{Host: t.Host, Labels: t.Labels})
	}
	return req, err
}

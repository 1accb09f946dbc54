package manent

import (
	"context"
	"errors"
)

// This file declares the shape of manent's plugin contract, whose module cannot
// be imported here. Inside manent, delete it and use manent's own types.

// A Plugin deploys the artifacts of some types.
type Plugin interface {
	Name() string
	Supports(artifactType string) bool
	Validate(request Request) error
	// Deploy must be idempotent. Its error is retried unless it is [Permanent].
	Deploy(ctx context.Context, request Request) (*Result, error)
}

// A DryRunner is a plugin that can preview a deploy.
type DryRunner interface {
	DryRun(ctx context.Context, request Request) (*Result, error)
}

// A Request is one batch of a rollout.
type Request struct {
	DeploymentID                     string
	Application, Environment, Tenant string
	Artifact                         Artifact
	Targets                          []Target
	Params                           map[string]string
	Secrets                          SecretResolver
}

// An Artifact is one that manent has downloaded.
type Artifact struct{ Type, Name, Version, LocalPath, SHA256 string }

// A Target is where to deploy.
type Target struct {
	Host string
	Port int
	User string
}

// A SecretResolver reads the secrets of one request.
type SecretResolver interface {
	Secret(ctx context.Context, name string) (string, error)
}

// A Result is dropped by manent if it comes with an error.
type Result struct {
	Targets []TargetResult
	Outputs map[string]string
}

// A TargetResult is the outcome for one target.
type TargetResult struct {
	Host    string
	Status  string
	Details map[string]string
}

// The statuses of a target.
const (
	StatusDeployed = "deployed"
	StatusReady    = "ready"
	StatusFailed   = "failed"
)

// The limits of a result.
const (
	MaxOutputs     = 64
	MaxOutputName  = 64
	MaxOutputValue = 64 << 10
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that must not be retried.
func Permanent(err error) error { return permanent{err} }

// IsPermanent reports whether err was marked by [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

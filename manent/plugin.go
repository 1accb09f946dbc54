// Package manent deploys for the manent release orchestrator. It maps manent's
// requests to a [tfdeploy.Deployer], and the results back.
//
// The command manent-plugin-terraform serves it as an external plugin. A manent
// that links it in wraps a [Plugin], as examples/manent does. An error is
// permanent unless [tfdeploy.Retryable] says otherwise.
package manent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

// Name is what manent calls the plugin.
const Name = "terraform"

// gracePeriod lets an interrupted engine end within the two minutes that manent allows at shutdown.
const gracePeriod = 90 * time.Second

// Config sets a [Plugin] up. The zero value runs the tofu on PATH.
type Config struct {
	// Options are for [tfdeploy.New]. The plugin replaces those for secrets,
	// events, the logger and concurrency in each call.
	Options []tfdeploy.Option
	// Concurrency bounds a request's parallelism. By default manent alone decides.
	Concurrency int
	// Logger gets progress and warnings. By default nothing is logged.
	Logger *slog.Logger
	// ApprovedPlans, if set, has deploys apply only what a dry-run has planned.
	ApprovedPlans *ApprovedPlans
}

// A Plugin is safe for concurrent use.
type Plugin struct {
	deployer    *tfdeploy.Deployer
	concurrency int
	logger      *slog.Logger
	flow        flow
}

// A flow is a way to plan and apply a batch.
type flow interface {
	dryRun(context.Context, batch) (outcome, error)
	deploy(context.Context, batch) (outcome, error)
}

// A batch is one call's valid request, and the deployer that has its secrets.
type batch struct {
	tfdeploy.Request
	flatParams map[string]string
	atOnce     int
	deployer   *tfdeploy.Deployer
	logger     *slog.Logger
}

// An outcome lists every target of a batch, also after a failure.
type outcome struct {
	targets []tfdeploy.TargetResult
	// digests are those of the plans that a dry-run has sealed, by host.
	digests map[string]string
}

// New returns a plugin. It starts nothing, and makes only the directory for approved plans.
func New(config Config) (*Plugin, error) {
	deployer, err := tfdeploy.New(slices.Concat([]tfdeploy.Option{tfdeploy.WithGracePeriod(gracePeriod)}, config.Options)...)
	if err != nil {
		return nil, err
	}
	p := &Plugin{deployer: deployer, concurrency: config.Concurrency, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), flow: direct{}}
	if config.ApprovedPlans != nil {
		if p.flow, err = newApproved(*config.ApprovedPlans); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Supports reports whether the plugin deploys artifacts of a type.
func (p *Plugin) Supports(artifactType string) bool {
	// Only the deployer knows its types, so it gets a request in which nothing else can be wrong.
	return artifactType != "" && p.Validate(Request{
		Application: "any", Environment: "any", Targets: []Target{{Host: "any"}},
		Artifact: Artifact{Type: artifactType, Name: "any", Version: "any"},
	}) == nil
}

// Validate reports every mistake in a request. It reads no secret and no artifact.
func (p *Plugin) Validate(request Request) error {
	request.Artifact.LocalPath = cmp.Or(request.Artifact.LocalPath, "not-downloaded-yet")
	_, err := p.translate(request)
	return explain(err, nil)
}

// DryRun plans and guards a batch. An error comes without a result, as in [Plugin.Deploy].
func (p *Plugin) DryRun(ctx context.Context, request Request) (*Result, error) {
	return p.call(ctx, request, p.flow.dryRun)
}

// Deploy guards all targets of a batch, and then applies them. It is safe to repeat.
// manent keeps only the message of a failure, so that says how far each target got.
func (p *Plugin) Deploy(ctx context.Context, request Request) (*Result, error) {
	return p.call(ctx, request, p.flow.deploy)
}

// Drain lets running applies finish, and stops all else for good. See [tfdeploy.Deployer.Drain].
func (p *Plugin) Drain(ctx context.Context) error { return p.deployer.Drain(ctx) }

func (p *Plugin) call(ctx context.Context, request Request, run func(context.Context, batch) (outcome, error)) (*Result, error) {
	req, err := p.translate(request)
	if err != nil {
		return nil, explain(err, skipped(req))
	}
	b := batch{Request: req, flatParams: request.Params, atOnce: max(1, request.Parallelism), logger: p.logger.With("deployment", request.DeploymentID)}
	if p.concurrency > 0 {
		b.atOnce = min(b.atOnce, p.concurrency)
	}
	watch := newStopwatch()
	b.deployer, err = p.deployer.With(
		tfdeploy.WithSecrets(request.Secrets), tfdeploy.WithConcurrency(b.atOnce), tfdeploy.WithLogger(b.logger), tfdeploy.WithEvents(watch.hear))
	if err != nil {
		return nil, explain(err, skipped(req))
	}
	done, err := run(ctx, b)
	if err != nil {
		return nil, explain(err, done.targets)
	}
	return newResult(done, watch, b.logger), nil
}

func (p *Plugin) translate(request Request) (tfdeploy.Request, error) {
	req, err := request.translate()
	return req, errors.Join(err, p.deployer.Validate(req))
}

// direct is the flow in which a deploy makes its own plans.
type direct struct{}

func (direct) dryRun(ctx context.Context, b batch) (outcome, error) {
	result, err := b.deployer.DryRun(ctx, b.Request)
	return outcome{targets: result.Targets}, err
}

func (direct) deploy(ctx context.Context, b batch) (outcome, error) {
	result, err := b.deployer.Deploy(ctx, b.Request)
	return outcome{targets: result.Targets}, err
}

func skipped(req tfdeploy.Request) (targets []tfdeploy.TargetResult) {
	for _, t := range req.Targets {
		targets = append(targets, tfdeploy.TargetResult{Host: t.Host, Status: tfdeploy.StatusSkipped})
	}
	return targets
}

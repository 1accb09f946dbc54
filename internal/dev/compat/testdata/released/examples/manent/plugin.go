// Package manent is a terraform plugin for the manent release orchestrator, built on tfdeploy.
package manent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/manent-deployer/tfdeploy"
)

const (
	// At shutdown manent waits two minutes, in which the second interrupt must fit as well.
	gracePeriod  = 100 * time.Second
	maxAddresses = 50
)

// Terraform is the plugin.
type Terraform struct {
	deployer *tfdeploy.Deployer
	types    []string
}

var (
	_ Plugin    = (*Terraform)(nil)
	_ DryRunner = (*Terraform)(nil)
)

// New returns the plugin for some artifact types, by default "terraform".
func New(artifactTypes []string, options ...tfdeploy.Option) (*Terraform, error) {
	if len(artifactTypes) == 0 {
		artifactTypes = []string{"terraform"}
	}
	defaults := []tfdeploy.Option{tfdeploy.WithGracePeriod(gracePeriod), tfdeploy.WithArtifactTypes(artifactTypes...)}
	deployer, err := tfdeploy.New(append(defaults, options...)...)
	if err != nil {
		return nil, err
	}
	return &Terraform{deployer: deployer, types: artifactTypes}, nil
}

// Name is what an environment's configuration calls the plugin.
func (*Terraform) Name() string { return "terraform" }

// Supports reports whether the plugin deploys artifacts of a type.
func (p *Terraform) Supports(artifactType string) bool { return slices.Contains(p.types, artifactType) }

// Validate reports every mistake in a request.
func (p *Terraform) Validate(request Request) error {
	// A request may be validated before its artifact is downloaded.
	request.Artifact.LocalPath = cmp.Or(request.Artifact.LocalPath, "not-yet-downloaded")
	_, err := p.translate(request)
	return err
}

// Deploy plans and guards the batch, and then applies it.
func (p *Terraform) Deploy(ctx context.Context, request Request) (*Result, error) {
	return p.call(ctx, request, (*tfdeploy.Deployer).Deploy)
}

// DryRun plans and guards the batch.
func (p *Terraform) DryRun(ctx context.Context, request Request) (*Result, error) {
	return p.call(ctx, request, (*tfdeploy.Deployer).DryRun)
}

type verb func(*tfdeploy.Deployer, context.Context, tfdeploy.Request) (*tfdeploy.Result, error)

func (p *Terraform) call(ctx context.Context, request Request, do verb) (*Result, error) {
	req, err := p.translate(request)
	if err != nil {
		return nil, err
	}
	deployer, err := p.deployer.With(tfdeploy.WithSecrets(request.Secrets))
	if err != nil {
		return nil, Permanent(err)
	}
	result, err := do(deployer, ctx, req)
	if err != nil {
		// Only the message survives, so it must also say how far each target got.
		if err = fmt.Errorf("%w\ntargets: %s", err, statuses(result)); !tfdeploy.Retryable(err) {
			err = Permanent(err)
		}
	}
	return convert(result), err
}

func (p *Terraform) translate(request Request) (tfdeploy.Request, error) {
	params, err := tfdeploy.ParseParams(request.Params)
	artifact := request.Artifact
	req := tfdeploy.Request{
		Application: request.Application, Environment: request.Environment, Tenant: request.Tenant, Params: params,
		Artifact: tfdeploy.Artifact{
			Type: artifact.Type, Name: artifact.Name, Version: artifact.Version, Source: artifact.LocalPath, SHA256: artifact.SHA256,
		},
	}
	for _, target := range request.Targets {
		req.Targets = append(req.Targets, tfdeploy.Target{Host: target.Host})
	}
	if err = errors.Join(err, p.deployer.Validate(req)); err != nil {
		return req, Permanent(err)
	}
	return req, nil
}

func statuses(result *tfdeploy.Result) string {
	var each []string
	for _, target := range result.Targets {
		each = append(each, target.Host+" "+string(target.Status))
	}
	return strings.Join(each, ", ")
}

func convert(result *tfdeploy.Result) *Result {
	outputs, omitted := limitOutputs(result.Outputs)
	converted := &Result{Outputs: outputs}
	for _, target := range result.Targets {
		status := StatusFailed
		switch target.Status {
		case tfdeploy.StatusApplied, tfdeploy.StatusUnchanged:
			status = StatusDeployed
		case tfdeploy.StatusPlanned:
			status = StatusReady
		}
		details := details(target, result.Warnings)
		if len(omitted) > 0 {
			details["omitted_outputs"] = abridge(omitted)
		}
		converted.Targets = append(converted.Targets, TargetResult{Host: target.Host, Status: status, Details: details})
	}
	return converted
}

func details(target tfdeploy.TargetResult, warnings []tfdeploy.Warning) map[string]string {
	details := map[string]string{
		"workspace": target.Workspace, "changes": strconv.FormatBool(target.HasChanges),
		"add": strconv.Itoa(target.Add), "change": strconv.Itoa(target.Change), "destroy": strconv.Itoa(target.Destroy),
	}
	var addresses, messages []string
	for _, resource := range target.Resources {
		addresses = append(addresses, resource.Address)
	}
	for _, warning := range warnings {
		if warning.Target == "" || warning.Target == target.Host {
			messages = append(messages, warning.Message)
		}
	}
	if len(addresses) > 0 {
		details["resources"] = abridge(addresses)
	}
	if len(messages) > 0 {
		details["warnings"] = strings.Join(messages, "\n")
	}
	return details
}

func abridge(names []string) string {
	if more := len(names) - maxAddresses; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxAddresses], ", "), more)
	}
	return strings.Join(names, ", ")
}

// limitOutputs keeps what manent accepts: a deploy that has succeeded must not
// fail over its outputs. Those that all targets share come first, since exports use them.
func limitOutputs(all map[string]string) (kept map[string]string, omitted []string) {
	kept = map[string]string{}
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(min(strings.Count(a, "."), 1)-min(strings.Count(b, "."), 1), strings.Compare(a, b))
	})
	for _, name := range names {
		if len(kept) < MaxOutputs && utf8.RuneCountInString(name) <= MaxOutputName && len(all[name]) <= MaxOutputValue {
			kept[name] = all[name]
		} else {
			omitted = append(omitted, name)
		}
	}
	return kept, omitted
}

package docs

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	tfjson "github.com/hashicorp/terraform-json"
	"go.opentelemetry.io/otel/trace"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/install"
	"github.com/manent-deployer/tfdeploy/rollout"
	"github.com/manent-deployer/tfdeploy/secrets"
)

// This file uses, as a host would, the names that the manual gives outside its snippets.

func calls(ctx context.Context, d *tfdeploy.Deployer, req tfdeploy.Request, key tfdeploy.Key, file io.ReadWriter) (result *tfdeploy.Result, err error) {
	err = d.Validate(req)
	result, err = d.DryRun(ctx, req)
	result, err = d.Drift(ctx, req)
	req.Artifact.SHA256, err = d.ArtifactSHA256(ctx, req)
	req.Artifact.SHA256, err = d.Pack(ctx, "dir", file, tfdeploy.PackOptions{})
	_, err = d.States(ctx, req)
	_, err = d.Recover(ctx, req, "host", tfdeploy.RecoverOptions{})
	err = d.Unlock(ctx, req, "host", "id")
	_, err = tfdeploy.ReadSealed(file, key)
	req, err = tfdeploy.Imports{}.Resolve(req, map[string]*tfdeploy.Result{"network": result})
	return result, err
}

func results(result *tfdeploy.Result) (string, bool) {
	for _, e := range tfdeploy.Errors(result.Err()) {
		_, _, _, _ = e.Code, e.Target, e.Phase, e.Diagnostics
	}
	return result.Text() + result.Markdown(), tfdeploy.Retryable(result.Err())
}

func parameters(flat map[string]string, patterns []string, wait time.Duration) (params tfdeploy.Params, err error) {
	flat, err = tfdeploy.MergeParams(flat, flat, patterns)
	params, err = tfdeploy.ParseParams(flat)
	return tfdeploy.Params{
		Workspace: "{host}", Backend: flat, Vars: flat, SecretVars: flat, SecretEnv: flat, PlainEnv: flat,
		MaxDestroy: 1, Protect: patterns, AllowDestroy: patterns, ModuleDir: "dir", AllowMissingLockFile: true,
		Parallelism: 1, Timeout: wait, LockTimeout: &wait,
	}, err
}

func options(client *http.Client, tracer trace.TracerProvider) []tfdeploy.Option {
	return []tfdeploy.Option{
		tfdeploy.WithEngine(install.OpenTofu("1.11.5")),
		tfdeploy.WithEngine(install.Terraform("1.15.5", install.WithArtifactVersion())),
		tfdeploy.WithEngine(host{}),
		tfdeploy.WithBackend(host{}),
		tfdeploy.WithSecrets(host{}),
		tfdeploy.WithGuard(host{}),
		tfdeploy.WithConcurrency(4),
		tfdeploy.WithGracePeriod(time.Minute),
		tfdeploy.WithPlanExpiry(time.Hour),
		tfdeploy.WithInheritEnv("HTTPS_PROXY", "SSL_CERT_FILE"),
		tfdeploy.WithProviderMirror("/mirror"),
		tfdeploy.WithArtifactTypes("terraform", "tofu"),
		tfdeploy.WithArtifactLimits(tfdeploy.ArtifactLimits{}),
		tfdeploy.WithHTTPClient(client),
		tfdeploy.WithCacheDir("cache"),
		tfdeploy.WithCacheLimit(1 << 30),
		tfdeploy.WithWorkDir("work"),
		tfdeploy.WithRecoveryDir("recovery"),
		tfdeploy.WithLogger(slog.Default()),
		tfdeploy.WithTracerProvider(tracer),
	}
}

// A host implements every extension point.
type host struct{}

var (
	_ tfdeploy.Engine         = host{}
	_ tfdeploy.Backend        = host{}
	_ tfdeploy.SecretResolver = host{}
	_ tfdeploy.Guard          = host{}
)

func (host) Find(context.Context, tfdeploy.EngineQuery) (string, error) { return "", nil }

func (host) Secret(ctx context.Context, name string) (string, error) { return "", nil }

func (host) Configure(context.Context, tfdeploy.BackendQuery) (tfdeploy.BackendConfig, error) {
	return tfdeploy.BackendConfig{Type: "s3", Settings: map[string]string{}, Credentials: map[string]string{}}, nil
}

func (host) Check(ctx context.Context, review tfdeploy.Review) (err error) {
	var plan *tfjson.Plan
	plan, err = review.Plan(ctx)
	_ = plan
	return err
}

func rollouts(req tfdeploy.Request, config rollout.Config, clock rollout.Clock, client *http.Client) (err error) {
	_, err = rollout.Stages(req, config)
	_, err = rollout.Schedule(req, config, rollout.WithClock(clock), rollout.WithHTTPClient(client), rollout.WithEvents(func(rollout.Event) {}))
	return err
}

func insideDBOS(ctx context.Context, runtime dbos.Context, worker durable.Worker) (err error) {
	err = worker.Register(runtime)
	_, err = durable.NewClient(runtime).Resume(ctx, "id", durable.ResumeOptions{})
	return err
}

func resolver(references map[string]string) (tfdeploy.SecretResolver, error) {
	return secrets.New(references)
}

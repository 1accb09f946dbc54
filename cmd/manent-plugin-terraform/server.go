package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/cmd/manent-plugin-terraform/internal/protocol"
	"github.com/manent-deployer/tfdeploy/config"
	"github.com/manent-deployer/tfdeploy/internal/halt"
	"github.com/manent-deployer/tfdeploy/manent"
)

// A server answers manent's calls. To those that it lacks, gRPC answers UNIMPLEMENTED.
type server struct {
	protocol.UnimplementedDeployerServer
	logger *slog.Logger
	broker *plugin.GRPCBroker
	// configured is nil until Configure has succeeded.
	configured atomic.Pointer[manent.Plugin]
	calls      halt.Group
}

var errUnconfigured = status.Error(codes.FailedPrecondition, "the plugin has no settings yet; call Configure first")

func (s *server) Configure(_ context.Context, section *protocol.Section) (*protocol.Offer, error) {
	p, err := newPlugin(section.GetJson(), s.logger)
	if err != nil {
		return nil, toStatus(err)
	}
	s.configured.Store(p)
	return &protocol.Offer{Name: manent.Name, Capabilities: []string{"dry_run", "parallel_targets"}}, nil
}

func newPlugin(section []byte, logger *slog.Logger) (*manent.Plugin, error) {
	machine, err := config.ParsePluginSection(section)
	if err != nil {
		return nil, err
	}
	settings := manent.Config{Options: machine.Options, Concurrency: machine.Concurrency, Logger: logger}
	if plans := machine.ApprovedPlans; plans != nil {
		key, err := config.ReadKey(plans.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("approved_plans.key_file: %w", err)
		}
		settings.ApprovedPlans = &manent.ApprovedPlans{Dir: plans.Dir, Key: key}
	}
	return manent.New(settings)
}

func (s *server) Supports(_ context.Context, kind *protocol.ArtifactType) (*protocol.Support, error) {
	p := s.configured.Load()
	if p == nil {
		return nil, errUnconfigured
	}
	return &protocol.Support{Supported: p.Supports(kind.GetName())}, nil
}

func (s *server) Validate(_ context.Context, asked *protocol.Request) (*protocol.Valid, error) {
	p := s.configured.Load()
	if p == nil {
		return nil, errUnconfigured
	}
	return new(protocol.Valid), toStatus(p.Validate(toRequest(asked)))
}

func (s *server) Deploy(ctx context.Context, asked *protocol.Request) (*protocol.Reply, error) {
	return s.run(ctx, asked, (*manent.Plugin).Deploy)
}

func (s *server) DryRun(ctx context.Context, asked *protocol.Request) (*protocol.Reply, error) {
	return s.run(ctx, asked, (*manent.Plugin).DryRun)
}

type verb func(*manent.Plugin, context.Context, manent.Request) (*manent.Result, error)

func (s *server) run(ctx context.Context, asked *protocol.Request, do verb) (*protocol.Reply, error) {
	p := s.configured.Load()
	if p == nil {
		return nil, errUnconfigured
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.calls.Join(func(error) { cancel() })()

	request := toRequest(asked)
	if id := asked.GetBrokerId(); id != 0 {
		// Now, and not for the first secret: the broker forgets an ID after five seconds.
		connection, err := s.broker.Dial(id)
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "manent's secrets cannot be reached: %v; nothing was applied", err)
		}
		defer connection.Close()
		request.Secrets = secrets{protocol.NewSecretsClient(connection)}
	}
	result, err := do(p, ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	return toReply(result), nil
}

func toRequest(asked *protocol.Request) manent.Request {
	artifact := asked.GetArtifact()
	request := manent.Request{
		DeploymentID: asked.GetDeploymentId(), Tenant: asked.GetTenant(), Application: asked.GetApplication(), Environment: asked.GetEnvironment(),
		Params: asked.GetParams(), Parallelism: int(asked.GetParallelism()),
		Artifact: manent.Artifact{
			Type: artifact.GetType(), Name: artifact.GetName(), Version: artifact.GetVersion(), LocalPath: artifact.GetLocalPath(), SHA256: artifact.GetSha256(),
		},
	}
	for _, t := range asked.GetTargets() {
		request.Targets = append(request.Targets, manent.Target{Host: t.GetHost(), Labels: t.GetLabels()})
	}
	return request
}

func toReply(result *manent.Result) *protocol.Reply {
	reply := &protocol.Reply{Plugin: manent.Name, Outputs: result.Outputs}
	for _, t := range result.Targets {
		reply.Targets = append(reply.Targets, &protocol.TargetResult{Host: t.Host, Status: t.Status, Details: t.Details, Milliseconds: t.Duration.Milliseconds()})
	}
	return reply
}

func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case tfdeploy.Retryable(err):
		return status.Error(codes.Unavailable, err.Error())
	}
	return status.Error(codes.Aborted, err.Error())
}

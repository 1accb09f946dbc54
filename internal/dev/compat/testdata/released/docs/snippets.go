// Package docs has the Go of the released README and manual. This file has each
// snippet as it stands there, inside a function that gives it its variables.
package docs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/rollout"
	"github.com/manent-deployer/tfdeploy/secrets"
	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

// From README.md.
func readme() {
	deployer, err := tfdeploy.New(
		tfdeploy.WithEngine(tfdeploy.Binary("tofu")),
		tfdeploy.WithBackend(tfdeploy.LocalBackend("states")),
	)
	if err != nil {
		log.Fatal(err)
	}
	result, err := deployer.Deploy(context.Background(), tfdeploy.Request{
		Application: "platform",
		Environment: "staging",
		Artifact:    tfdeploy.Artifact{Name: "dns", Version: "2.0.1", Source: "dns-2.0.1.tgz"},
		Targets:     []tfdeploy.Target{{Host: "north"}, {Host: "south"}},
		Params:      tfdeploy.Params{Vars: map[string]string{"region": "{host}"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outputs["north.zone"])
}

// From docs/approvals.md.
func guard() {
	deployer, err := tfdeploy.New(tfdeploy.WithGuard(tfdeploy.GuardFunc(
		func(_ context.Context, review tfdeploy.Review) error {
			if review.Target.Labels["frozen"] == "true" && review.Summary.HasChanges {
				return errors.New("this region is frozen")
			}
			return nil
		})))
	_, _ = deployer, err
}

// From docs/approvals.md.
func sealing(ctx context.Context, deployer *tfdeploy.Deployer, request tfdeploy.Request, file bytes.Buffer, key tfdeploy.Key) {
	plan, err := deployer.Plan(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	digest, err := plan.Seal(&file, key)
	if err != nil {
		log.Print(err)
		return
	}

	// Later, on any machine, once people have approved that digest:
	approved, err := deployer.Open(ctx, request, &file, key, digest)
	if err != nil {
		log.Print(err)
		return
	}
	result, err := deployer.Apply(ctx, approved)
	_, _ = result, err
}

// From docs/artifacts.md.
func credentials() {
	deployer, err := tfdeploy.New(tfdeploy.WithArtifactCredentials(
		tfdeploy.ArtifactCredential{Prefix: "https://files.example/", Secret: "files-token"},                  // bearer
		tfdeploy.ArtifactCredential{Prefix: "https://files.example/dns/", Username: "ci", Secret: "password"}, // basic
	))
	_, _ = deployer, err
}

// From docs/durable.md.
func durableRunner(ctx context.Context, deployer *tfdeploy.Deployer, databaseURL string, request tfdeploy.Request, config rollout.Config) {
	go func() {
		log.Print(durable.Worker{Deployer: deployer, Concurrency: 4}.Run(ctx, databaseURL, "eu-1"))
	}()

	client, err := durable.Open(ctx, databaseURL)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	status, err := client.Submit(ctx, deployer, durable.Release{ID: "dns-2.0.1", Request: request, Rollout: config})
	_, _ = status, err
}

// From docs/embedding.md.
func planAndApply(ctx context.Context, deployer *tfdeploy.Deployer, request tfdeploy.Request) {
	plan, err := deployer.Plan(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	fmt.Print(plan.Result().Text())
	result, err := deployer.Apply(ctx, plan)
	_, _ = result, err
}

// From docs/embedding.md.
func events(exampleDeployer *tfdeploy.Deployer) {
	deployer, err := exampleDeployer.With(tfdeploy.WithEvents(func(event tfdeploy.Event) {
		if event.Kind == tfdeploy.EventTarget {
			fmt.Println(event.Target, event.Result.Status)
		}
	}))
	_, _ = deployer, err
}

// From docs/rollouts.md.
func waves(request tfdeploy.Request, config rollout.Config, approver rollout.Approver, alarmsAreQuiet func(context.Context, []string) error) {
	schedule, err := rollout.Schedule(request, config,
		rollout.WithGate(rollout.GateFunc(func(ctx context.Context, at rollout.Checkpoint) error {
			return alarmsAreQuiet(ctx, at.Stage.Hosts()) // an error is a red reading
		})),
		rollout.WithApprover(approver), // nil from Approve is a yes
	)
	if err != nil {
		log.Fatal(err)
	}
	deployer, err := tfdeploy.New(tfdeploy.WithSchedule(schedule))
	if err != nil {
		log.Fatal(err)
	}
	result, err := deployer.Deploy(context.Background(), request)
	_, _ = result, err
}

// From docs/schema-cache.md.
func schemaCache() {
	deployer, err := tfdeploy.New(tfdeploy.WithSchemaCache())
	_, _ = deployer, err
}

// From docs/secrets.md.
func secretSources() {
	source, err := vault.New(vault.Config{}) // from the VAULT_* environment
	if err != nil {
		log.Fatal(err)
	}
	resolver, err := secrets.New(
		map[string]string{"db": "file:db.txt", "deployer-key": "vault:secret/data/platform#key"},
		secrets.WithScheme("vault", source),
		secrets.WithBaseDir("/run/secrets"), // for relative paths; the default is the working directory
	)
	_, _ = resolver, err
}

package tfdeploy_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"strings"

	"github.com/manent-deployer/tfdeploy"
)

// tenantStates keeps all states in one bucket, and gives each tenant a token of its own.
type tenantStates struct{ tokens map[string]string }

func (b tenantStates) Configure(_ context.Context, q tfdeploy.BackendQuery) (tfdeploy.BackendConfig, error) {
	names := []string{q.Tenant, q.Application, q.Environment, q.Artifact, q.Target.Host}
	for i, name := range names {
		names[i] = url.PathEscape(name)
	}
	return tfdeploy.BackendConfig{
		Type:        "gcs",
		Settings:    map[string]string{"bucket": "states", "prefix": strings.Join(names, "/")},
		Credentials: map[string]string{"GOOGLE_OAUTH_ACCESS_TOKEN": b.tokens[q.Tenant]},
	}, nil
}

func ExampleBackend() {
	var backend tfdeploy.Backend = tenantStates{} // Give it to tfdeploy.WithBackend.
	config, err := backend.Configure(context.Background(), tfdeploy.BackendQuery{
		Tenant: "acme", Application: "platform", Environment: "staging", Artifact: "dns", Target: tfdeploy.Target{Host: "north"},
	})
	fmt.Println(config.Settings["prefix"], err)
	// Output: acme/platform/staging/dns/north <nil>
}

func ExampleCode() {
	ctx, deployer, request := context.Background(), exampleDeployer, exampleRequest

	_, err := deployer.Deploy(ctx, request)
	switch {
	case errors.Is(err, tfdeploy.CodePlanStale):
		fmt.Println("someone else was faster")
	case tfdeploy.Retryable(err):
		fmt.Println("try again")
	case err != nil:
		log.Print(err)
	}
}

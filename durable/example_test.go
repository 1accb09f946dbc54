package durable_test

import (
	"context"
	"fmt"
	"log"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func Example() {
	var ( // These are the host's own.
		deployer *tfdeploy.Deployer
		request  tfdeploy.Request
		config   rollout.Config
	)
	ctx, databaseURL := context.Background(), "sqlite:releases.db"

	go func() {
		log.Print(durable.Worker{Deployer: deployer, Concurrency: 4}.Run(ctx, databaseURL, "eu-1"))
	}()

	client, err := durable.Open(ctx, databaseURL)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	status, err := client.Submit(ctx, deployer, durable.Release{ID: "dns-2.0.1", Request: request, Rollout: config})
	fmt.Println(status, err)
}

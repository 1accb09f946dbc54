package config_test

import (
	"fmt"
	"log"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func ExampleLoad() {
	release, err := config.Load(config.Files{
		Descriptor:  "testdata/deploy.yml",
		Environment: "testdata/env.yml",
		Machine:     "testdata/config.yml",
	})
	if err != nil {
		log.Fatal(err)
	}
	options := release.Options
	if release.Rollout != nil {
		schedule, err := rollout.Schedule(release.Request, *release.Rollout)
		if err != nil {
			log.Fatal(err)
		}
		options = append(options, tfdeploy.WithSchedule(schedule))
	}
	deployer, err := tfdeploy.New(options...)
	if err != nil {
		log.Fatal(err)
	}

	// deployer.Deploy(ctx, release.Request) would now release it.
	request := release.Request
	fmt.Println(request.Artifact.Name, request.Artifact.Version, request.Params.Vars, deployer.Validate(request))
	// Output: dns 2.0.1 map[ttl:300] <nil>
}

func ExampleParsePluginSection() {
	_, err := config.ParsePluginSection([]byte(`{"binary": "tofu", "concurrency": "many"}`))
	fmt.Println(err)
	// Output: plugins.terraform.concurrency is "many": it must be a whole number
}

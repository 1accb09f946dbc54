package rollout_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func ExampleStages() {
	request := tfdeploy.Request{Targets: []tfdeploy.Target{
		{Host: "oslo", Labels: map[string]string{"region": "eu", "canary": "true"}},
		{Host: "paris", Labels: map[string]string{"region": "eu"}},
		{Host: "ohio", Labels: map[string]string{"region": "us"}},
	}}
	stages, err := rollout.Stages(request, rollout.Config{
		Waves: []rollout.Wave{
			{Name: "canary", Select: "canary=true", Bake: rollout.Duration(time.Hour)},
			{Name: "rest", Select: "canary!=true", By: "region", Regions: []string{"us"}},
		},
		ApprovalsBetween: []string{"canary"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, stage := range stages {
		fmt.Println(stage.Label, stage.Hosts(), stage.Bake, stage.Approval)
	}
	// Output:
	// canary [oslo] 1h0m0s true
	// rest (us) [ohio] 0s false
	// rest (eu) [paris] 0s false
}

func ExampleSchedule() {
	var ( // These are the host's own.
		request        tfdeploy.Request
		config         rollout.Config
		approver       rollout.Approver
		alarmsAreQuiet func(ctx context.Context, hosts []string) error
	)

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
	fmt.Println(result.Outputs, err)
}

package rollout_test

import (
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

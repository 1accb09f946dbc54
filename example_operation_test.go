package tfdeploy_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/manent-deployer/tfdeploy"
)

func ExampleOperation() {
	ctx, deployer, request := context.Background(), exampleDeployer, exampleRequest

	request.Operation = tfdeploy.Operation{Hosts: []string{"north"}, Replace: []string{"aws_instance.web"}}
	result, err := deployer.Deploy(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Text())
}

func ExampleDeployer_Outputs() {
	ctx, request := context.Background(), exampleRequest
	deployer, err := tfdeploy.New(tfdeploy.WithSensitiveOutputs())
	if err != nil {
		log.Fatal(err)
	}

	result, err := deployer.Outputs(ctx, request)
	if err != nil {
		log.Fatal(err)
	}
	var cluster struct {
		Nodes      []string           `json:"nodes"`
		Kubeconfig tfdeploy.Sensitive `json:"kubeconfig"`
	}
	if err := result.Targets[0].Decode(&cluster); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("kubeconfig", []byte(cluster.Kubeconfig.Reveal()), 0o600); err != nil {
		log.Fatal(err)
	}
}

func ExampleDeployer_Restore() {
	ctx, request := context.Background(), exampleRequest
	key, err := tfdeploy.ParseKey(os.Getenv("SNAPSHOT_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	deployer, err := tfdeploy.New(tfdeploy.WithSnapshots(tfdeploy.SnapshotOptions{Dir: "snapshots", Key: key}))
	if err != nil {
		log.Fatal(err)
	}

	snapshots, err := deployer.Snapshots(ctx, request, "north")
	if err != nil || len(snapshots) == 0 {
		log.Fatal("there is nothing to restore: ", err)
	}
	restored, err := deployer.Restore(ctx, request, "north", tfdeploy.RestoreOptions{Snapshot: snapshots[0].ID})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("to undo this, restore", restored.Saved)
}

func ExampleValuesOf() {
	values, err := tfdeploy.ValuesOf(struct {
		Zones []string `json:"zones"`
		Nodes int      `json:"nodes"`
	}{Zones: []string{"{host}-a", "{host}-b"}, Nodes: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s\n", values["zones"], values["nodes"])
	// Output: ["{host}-a","{host}-b"] 3
}

package tfdeploytest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

func Example() {
	t := newExampleT() // In a test, this is its *testing.T.
	defer os.RemoveAll(t.dir)
	ctx := context.Background()

	script := tfdeploytest.New(t)
	north := script.Target("north").
		Plans(tfdeploytest.Create("aws_eip.nat", nil)).
		Outputs(tfdeploytest.Values{"ip": "192.0.2.7"})
	deployer, request := script.Deployer(), tfdeploytest.Request("north")

	result, _ := deployer.Deploy(ctx, request)
	fmt.Println(result.Targets[0].Status, result.Outputs, script.Applied()[0].Done)

	result, _ = deployer.Deploy(ctx, request)
	fmt.Println(result.Targets[0].Status)

	north.Plans(tfdeploytest.Delete("aws_eip.nat", nil))
	result, _ = deployer.Deploy(ctx, request)
	fmt.Println(result.Targets[0].Status, result.Errors[0].Code)
	// Output:
	// applied map[ip:192.0.2.7] [create aws_eip.nat]
	// unchanged
	// refused destroy_limit
}

// exampleT is as much of a test as the example needs.
type exampleT struct {
	testing.TB
	dir string
}

func newExampleT() exampleT {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	return exampleT{dir: dir}
}

func (exampleT) Helper()           {}
func (t exampleT) TempDir() string { return t.dir }

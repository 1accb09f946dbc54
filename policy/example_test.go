//go:build unix

package policy_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/policy"
)

func Example() {
	deployer, err := tfdeploy.New(tfdeploy.WithGuard(policy.Program{
		Name:    "ingress",
		Command: []string{"conftest", "test", "--config-file", "/etc/tfdeploy/conftest.toml", "--no-color", "--parser", "json", "--policy", "/etc/tfdeploy/policy", "-"},
	}))
	if err != nil {
		log.Fatal(err)
	}
	_ = deployer // Every plan of it now goes through conftest.
}

// A deployer calls Check for each target. A test of a policy can call it too.
func ExampleProgram_Check() {
	const plan = `{"format_version": "1.2", "resource_changes": [{"change": {"after": {"source": "0.0.0.0/0"}}}]}`
	private := policy.Program{
		Name:    "private",
		Command: []string{"sh", "-c", `if grep -q 0.0.0.0/0; then echo "$TFDEPLOY_TARGET is open to all"; exit 1; fi`},
	}
	fmt.Println(private.Check(context.Background(), tfdeploy.Review{
		Target: tfdeploy.Target{Host: "north"},
		PlanJSON: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader(plan)), nil
		},
	}))
	// Output:
	// the policy "private" refuses the plan
	// north is open to all
}

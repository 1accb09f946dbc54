package tfdeploy_test

import (
	"context"
	"errors"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestAScheduleIsHeldToEveryTargetOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	s.module(`output "zone" { value = "z" }`)
	s.hosts("a", "b")
	deploy := func(last error, stages ...string) outcome {
		s.options = []tfdeploy.Option{tfdeploy.WithSchedule(func(ctx context.Context, _ tfdeploy.Request, deploy deployStage) error {
			for _, host := range stages {
				if _, err := deploy(ctx, tfdeploy.Batch{Hosts: []string{host}}); err != nil {
					return err
				}
			}
			return last
		})}
		return s.deploy()
	}
	stopped := deploy(errors.New("frozen"), "b").fails(tfdeploy.CodeGateFailed, "frozen").has(tfdeploy.StatusSkipped, tfdeploy.StatusApplied)
	equal(t, stopped.Outputs, map[string]string{"b.zone": "z"})
	equal(t, s.state.State("a"), nil)
	deploy(nil).fails(tfdeploy.CodeInvalidRequest, `left out target "a"`)
	deploy(nil, "c").fails(tfdeploy.CodeInvalidRequest, `no target "c"`)
	deploy(nil, "b", "b").fails(tfdeploy.CodeInvalidRequest, `"b" twice`)
	equal(t, deploy(nil, "b", "a").ok().has(tfdeploy.StatusApplied, tfdeploy.StatusUnchanged).Outputs["zone"], "z")
}

package durable_test

import (
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
)

func TestAReleaseThatKeepsKillingItsWorkerFailsAndOthersGoOn(t *testing.T) {
	s := tofuSite(t)
	s.set("poison-a")
	release := s.set("hold-b")
	s.submit(interruptible(s.release("bystander", "b")))
	worker := s.spawn("one")
	s.awaitStart("b")
	s.submit(s.release("poison", "a"))

	deaths := 0
	restartUntil := func(id string, state durable.State) *durable.Status {
		return s.awaitThat(id, string(state), func(status *durable.Status) bool {
			select {
			case <-worker.exited:
				// The bystander has now been cut short as often as is tolerated.
				if deaths++; deaths == 2 {
					release()
				}
				worker = s.spawn("one")
			default:
			}
			return status.State == state
		})
	}
	wantError(t, restartUntil("poison", durable.StateFailed).Err(), tfdeploy.CodeStateUnknown, "died 3 times")
	restartUntil("bystander", durable.StateSucceeded)
	equal(t, deaths, 3)

	worker.stop()
	s.start("two")
	s.submit(s.release("next", "a"))
	s.awaitFailure("next", tfdeploy.CodeStateUnknown, `worker "one" stopped during an apply`)
}

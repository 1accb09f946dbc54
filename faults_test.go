//go:build unix

package tfdeploy_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/chaos"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// stalls make a deploy wait in a phase for as long as it is let. They make the file "started" when it gets there.
var stalls = map[tfdeploy.Phase]func(s *site){
	tfdeploy.PhaseFetch: func(s *site) { s.source = s.silentServer() + "/net.tgz" },
	tfdeploy.PhasePrepare: func(s *site) {
		s.module(fmt.Sprintf(`module "remote" { source = %q }`, s.silentServer()+"/module.zip"))
	},
	tfdeploy.PhaseInit: func(s *site) { s.params["backend.address"] = s.silentServer() },
	tfdeploy.PhasePlan: func(s *site) {
		s.params["lock_timeout"] = "1h"
		s.state.SetLock("a", "theirs", "someone")
		s.frontBackend(func(r *http.Request) int {
			if r.Method == "LOCK" {
				s.markStarted()
			}
			return 0
		})
	},
	tfdeploy.PhaseGuard: func(s *site) {
		s.options = append(s.options, tfdeploy.WithGuard(tfdeploy.GuardFunc(func(ctx context.Context, _ tfdeploy.Review) error {
			s.markStarted()
			<-ctx.Done()
			return ctx.Err()
		})))
	},
	tfdeploy.PhaseApply: func(*site) {},
}

func (s *site) markStarted() { _ = os.WriteFile(s.path("started"), nil, 0o600) }

func (s *site) silentServer() string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.markStarted()
		<-r.Context().Done()
	}))
	s.t.Cleanup(server.Close)
	return server.URL
}

// stoppedCleanly checks what a deploy of slowApply must leave when it is stopped in that phase.
func (s *site) stoppedCleanly(o outcome, phase tfdeploy.Phase) {
	s.t.Helper()
	o.mayRetry(true)
	equal(s.t, len(o.Errors), 1)
	equal(s.t, o.Errors[0].Phase, phase)
	equal(s.t, slices.Contains(s.state.Resources("a"), "terraform_data.first"), phase == tfdeploy.PhaseApply)
	if lock, held := s.state.Locks()["a"]; held && lock.ID != "theirs" {
		s.t.Errorf("the state is still locked: %v", o.err)
	}
	equal(s.t, s.leftovers(), nil)
	s.nothingRuns()
}

func TestCancelInEachPhase(t *testing.T) {
	t.Parallel()
	for phase, stall := range stalls {
		t.Run(string(phase), func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) {
				s.module(slowApply)
				stall(s)
				ctx, cancel := context.WithCancel(t.Context())
				wait := s.deployInBackground(ctx)
				s.awaitFile("started")
				cancel()
				s.stoppedCleanly(wait().fails(tfdeploy.CodeCanceled), phase)
				equal(t, errors.Is(wait().err, context.Canceled), true)
			})
		})
	}
}

func TestTimeoutInEachPhase(t *testing.T) {
	t.Parallel()
	for phase, stall := range stalls {
		t.Run(string(phase), func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) {
				s.module(slowApply)
				s.params["allow_destroy"] = "terraform_data.slow"
				stall(s)
				var last outcome
				// On a busy machine the time may run out before the phase is reached.
				for limit := time.Second; !s.exists("started"); limit *= 2 {
					ctx, cancel := context.WithCancel(t.Context())
					if phase == tfdeploy.PhaseFetch || phase == tfdeploy.PhaseGuard { // No engine runs, so only a deadline applies.
						ctx, cancel = context.WithTimeout(ctx, limit)
					} else {
						s.params["timeout"] = limit.String()
					}
					last = s.deployInBackground(ctx)().fails(tfdeploy.CodeTimeout)
					cancel()
				}
				s.stoppedCleanly(last, phase)
			})
		})
	}
}

func TestAnInterruptedProviderMayFinishWithinTheGracePeriod(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		host := s.deployInHost()
		pipe := s.awaitProvider()
		host.Cancel()
		s.awaitInterrupt()
		must(t, pipe.Close())
		equal(t, host.Wait().Goroutines, "")
		equal(t, s.state.Resources("a"), []string{"local_file.stubborn", "terraform_data.first"})
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
	})
}

func TestTheSecondInterruptAbandonsAStubbornProvider(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		ctx, cancel := context.WithCancel(t.Context())
		wait := s.deployInBackground(ctx, tfdeploy.WithGracePeriod(2*time.Second))
		s.awaitProvider()
		cancel()
		wait().fails(tfdeploy.CodeStateUnknown, "grace period", "local_file.stubborn").mayRetry(false)
		equal(t, s.state.Resources("a"), []string{"terraform_data.first"})
		equal(t, len(s.state.Locks()), 0)
		s.nothingRuns()
	})
}

// A service manager may signal every process, which with the host's own interrupt makes two.
func TestASecondInterruptFromElsewhereIsNoticed(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		host := s.deployInHost()
		s.awaitProvider()
		host.Cancel()
		s.awaitInterrupt()
		for _, process := range chaos.ProcessesIn(s.dir) {
			if process.Program == s.engine.Name {
				must(t, syscall.Kill(process.ID, syscall.SIGTERM))
			}
		}
		wantError(t, host.Wait().Result.Err(), tfdeploy.CodeStateUnknown, "abandon", "local_file.stubborn")
	})
}

func TestAFrozenEngineIsKilledAtLast(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			resource "terraform_data" "frozen" {
			  provisioner "local-exec" { command = "kill -STOP $PPID; touch $SITE/started; sleep 600" }
			}`)
		ctx, cancel := context.WithCancel(t.Context())
		wait := s.deployInBackground(ctx, tfdeploy.WithGracePeriod(time.Millisecond))
		s.awaitFile("started")
		cancel()
		wait().fails(tfdeploy.CodeStateUnknown, "killed", "terraform_data.frozen", "unlock")
		equal(t, s.leftovers(), nil)
		s.nothingRuns()
	})
}

func TestAKilledHostsEngineSavesAndUnlocks(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(slowApply)
		host := s.deployInHost()
		s.awaitFile("started")
		s.killHost(host)
		s.nothingRuns()
		equal(t, s.state.Resources("a"), []string{"terraform_data.first", "terraform_data.slow"})
		equal(t, len(s.state.Locks()), 0)

		s.deploy().fails(tfdeploy.CodeDestroyLimit, "terraform_data.slow", "tainted")
		equal(t, s.leftovers(), nil)
	})
}

func TestAHostKilledWhileStoppingSendsNoSecondInterrupt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		host := s.deployInHost()
		pipe := s.awaitProvider()
		host.Cancel()
		s.awaitInterrupt()
		s.killHost(host)
		// This takes long enough for a second interrupt to have ended the engine.
		s.params["lock_timeout"] = "0s"
		s.deploy().fails(tfdeploy.CodeStateLocked, "still running on this machine", s.state.Locks()["a"].ID).mayRetry(true)

		must(t, pipe.Close())
		s.nothingRuns()
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
	})
}

func TestASweepSparesALiveEngineAndThenRescuesItsState(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		host := s.deployInHost()
		pipe := s.awaitProvider()
		s.state.RefuseWrites(true)
		s.killHost(host)
		s.awaitInterrupt()
		sweep := func() {
			s.hosts("unrelated")
			s.dryRun().ok()
			s.hosts("a")
		}

		before := s.leftovers()
		sweep()
		equal(t, s.leftovers(), before)

		must(t, pipe.Close())
		s.nothingRuns()
		sweep()
		equal(t, s.leftovers(), nil)
		built := []string{"local_file.stubborn", "terraform_data.first"}
		equal(t, testkit.Resources(t, s.savedState()), built)

		s.state.RefuseWrites(false)
		s.deploy().fails(tfdeploy.CodeStateUnsaved)
		s.pushSaved()
		equal(t, s.state.Resources("a"), built)
	})
}

func TestACallClearsAfterAnEngineThatItOutlives(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.stubbornModule()
		host := s.deployInHost()
		pipe := s.awaitProvider()
		s.killHost(host)
		s.awaitInterrupt()

		s.hosts("unrelated")
		plan, err := s.deployer().Plan(t.Context(), s.request())
		must(t, err)
		must(t, pipe.Close())
		s.nothingRuns()
		must(t, plan.Close())
		equal(t, s.leftovers(), nil)
	})
}

func TestAnEngineKilledWithItsHostBlocksTheState(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(slowApply)
		host := s.deployInHost()
		s.awaitFile("started")
		must(t, host.Signal(syscall.SIGSTOP))
		equal(t, chaos.KillIn(s.dir, func(program string) bool { return program == s.engine.Name }), true)
		s.killHost(host)
		s.nothingRuns()
		s.deploy().fails(tfdeploy.CodeStateUnknown, "terraform_data.first", "terraform_data.slow")
		equal(t, s.leftovers(), nil)
	})
}

func TestADeadEngineBlocksTheStateUntilItIsDiscarded(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.usePostgres() // Its lock dies with the engine, so nothing else would stop a retry.
		s.secrets["name"], s.params["secret_var.name"] = "heron-4471-slate", "name"
		s.module(`
			variable "name" {}
			resource "terraform_data" "db" {
			  for_each = toset([nonsensitive(var.name)])
			  provisioner "local-exec" { command = "echo db >> $SITE/built" }
			}
			resource "terraform_data" "crash" {
			  depends_on = [terraform_data.db]
			  provisioner "local-exec" { command = "test -e $SITE/calm || kill -9 $PPID" }
			}
			resource "terraform_data" "never" { depends_on = [terraform_data.crash] }`)
		for range 2 {
			message := s.deploy().fails(tfdeploy.CodeStateUnknown, "terraform_data.db[", "terraform_data.crash").mayRetry(false).err.Error()
			if strings.Contains(message, "never") || strings.Contains(message, s.secrets["name"]) {
				t.Fatalf("the error names too much: %s", message)
			}
		}
		_, err := s.recoverState(tfdeploy.RecoverOptions{})
		wantError(t, err, tfdeploy.CodeStateUnknown, "discard")
		equal(t, s.read("built"), "db\n")

		s.discardSaved()
		must(t, os.WriteFile(s.path("calm"), nil, 0o600))
		s.deploy().ok().has(tfdeploy.StatusApplied)
	})
}

func TestAProviderThatDiesWhileCreatingBlocksTheState(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.needsProcessList()
		s.stubbornModule()
		wait := s.deployInBackground(t.Context())
		s.awaitProvider()
		equal(t, chaos.KillIn(s.dir, chaos.IsProvider), true)
		wait().fails(tfdeploy.CodeStateUnknown, "a provider died", "knowing:\n  local_file.stubborn\n")
		equal(t, s.state.Resources("a"), []string{"terraform_data.first"})
		equal(t, len(s.state.Locks()), 0)
	})
}

func TestAProviderThatDiesWhilePlanningIsTriedAgain(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.needsProcessList()
		must(t, syscall.Mkfifo(s.path("pipe"), 0o600))
		s.module(`
			data "local_file" "pipe" { filename = "$SITE/pipe" }
			output "read" { value = data.local_file.pipe.content }`, "local")
		wait := s.deployInBackground(t.Context())
		s.awaitProvider()
		must(t, errors.Join(os.Remove(s.path("pipe")), os.WriteFile(s.path("pipe"), []byte("again"), 0o600)))
		equal(t, chaos.KillIn(s.dir, chaos.IsProvider), true)
		equal(t, wait().ok().Outputs["read"], "again")
	})
}

// failIn makes the backend answer the first requests of a phase with a status. It returns how many it has failed.
func (s *site) failIn(phase tfdeploy.Phase, status int, times int32) *atomic.Int32 {
	failed := new(atomic.Int32)
	s.frontBackend(func(*http.Request) int {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.events[len(s.events)-1].Phase != phase || failed.Load() == times {
			return 0
		}
		failed.Add(1)
		return status
	})
	return failed
}

func TestOnlyTransientFailuresBeforeTheApplyAreRetried(t *testing.T) {
	t.Parallel()
	const always = 1000
	for _, test := range []struct {
		phase        tfdeploy.Phase
		status       int
		times, tries int32
		code         tfdeploy.Code
		retryable    bool
	}{
		{tfdeploy.PhaseInit, http.StatusServiceUnavailable, 1, 1, "", false},
		{tfdeploy.PhasePlan, http.StatusTooManyRequests, 1, 1, "", false},
		{tfdeploy.PhaseInit, http.StatusBadGateway, always, 3, tfdeploy.CodeInitFailed, true},
		{tfdeploy.PhasePlan, http.StatusInternalServerError, always, 3, tfdeploy.CodePlanFailed, true},
		{tfdeploy.PhaseApply, http.StatusServiceUnavailable, always, 1, tfdeploy.CodeApplyFailed, true},
		{tfdeploy.PhaseInit, http.StatusUnauthorized, always, 1, tfdeploy.CodeInitFailed, false},
		{tfdeploy.PhasePlan, http.StatusForbidden, always, 1, tfdeploy.CodePlanFailed, false},
	} {
		t.Run(fmt.Sprint(test.phase, "_", test.status), func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) {
				s.module(servers)
				failed := s.failIn(test.phase, test.status, test.times)
				if o := s.deploy(); test.code == "" {
					o.ok().has(tfdeploy.StatusApplied)
				} else {
					o.fails(test.code, "nothing was applied").mayRetry(test.retryable)
				}
				equal(t, failed.Load(), test.tries)
			})
		})
	}
}

func TestABackendThatCannotBeTrustedIsNotRetried(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		unknown := httptest.NewUnstartedServer(http.NotFoundHandler())
		unknown.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		unknown.StartTLS()
		defer unknown.Close()
		s.module(servers)
		s.params["backend.address"] = unknown.URL
		s.deploy().fails(tfdeploy.CodeInitFailed, "certificate").mayRetry(false)
	})
}

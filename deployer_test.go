package tfdeploy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

const servers = `
variable "servers" { default = 2 }
variable "image" { default = "v1" }
resource "terraform_data" "server" {
  count            = var.servers
  triggers_replace = var.image
}
`

func TestDeployThenNothingToDo(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			resource "random_pet" "name" {}
			output "name" { value = random_pet.name.id }`, "random")
		s.dryRun().ok().has(tfdeploy.StatusPlanned)
		equal(t, s.state.Writes(), 0)

		first := s.deploy().ok().has(tfdeploy.StatusApplied)
		equal(t, first.Targets[0].Resources, []tfdeploy.ResourceChange{{Address: "random_pet.name", Action: tfdeploy.ActionCreate}})
		equal(t, s.state.Resources("a"), []string{"random_pet.name"})
		if name := first.Outputs["name"]; name == "" || !strings.Contains(string(s.state.State("a")), name) {
			t.Fatalf("the output %q is not the state's", name)
		}

		writes := s.state.Writes()
		second := s.deploy().ok().has(tfdeploy.StatusUnchanged)
		equal(t, second.Outputs, first.Outputs)
		equal(t, second.Warnings, nil)
		equal(t, s.state.Writes(), writes)
		equal(t, len(s.state.Locks()), 0)
		equal(t, s.leftovers(), nil)
		kept, _ := filepath.Glob(s.path("recovery/*"))
		equal(t, kept, []string{s.path("recovery/targets")})
	})
}

func TestOneRefusalStopsEveryApply(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers)
		s.hosts("b")
		s.deploy().ok()
		s.hosts("a", "b")
		s.params["var.servers"] = "1"
		s.dryRun().fails(tfdeploy.CodeDestroyLimit).has(tfdeploy.StatusPlanned, tfdeploy.StatusRefused)
		s.deploy().fails(tfdeploy.CodeDestroyLimit, "b: ", "terraform_data.server[1]", "lower count").has(tfdeploy.StatusSkipped, tfdeploy.StatusRefused)
		equal(t, s.state.Resources("a"), nil)
	})
}

func TestAFailedApplySkipsTheRest(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "host" {}
			resource "terraform_data" "vm" {
			  provisioner "local-exec" { command = "test ${var.host} != b" }
			}
			output "host" { value = var.host }`)
		s.hosts("a", "b", "c")
		s.params["var.host"] = "{host}"
		failed := s.deploy().fails(tfdeploy.CodeApplyFailed, "terraform_data.vm").
			has(tfdeploy.StatusApplied, tfdeploy.StatusFailed, tfdeploy.StatusSkipped)
		equal(t, failed.Outputs, map[string]string{"a.host": "a"})
		equal(t, failed.Errors[0].Phase, tfdeploy.PhaseApply)
		equal(t, failed.Errors[0].Diagnostics[0].File, "main.tf")

		stored, err := json.Marshal(failed.Result)
		must(t, err)
		var restored tfdeploy.Result
		must(t, json.Unmarshal(stored, &restored))
		equal(t, &restored, failed.Result)
		equal(t, tfdeploy.Retryable(restored.Err()), true)

		s.deploy().fails(tfdeploy.CodeDestroyLimit, "tainted")
	})
}

func TestAPlanIsAppliedOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers)
		deployer := s.deployer()
		apply := func(plan *tfdeploy.Plan) outcome { return s.outcome(deployer.Apply(t.Context(), plan)) }

		closed, err := deployer.Plan(t.Context(), s.request())
		must(t, err)
		must(t, closed.Close())
		apply(closed).fails(tfdeploy.CodeInvalidRequest, "closed").has(tfdeploy.StatusSkipped)
		apply(nil).fails(tfdeploy.CodeInvalidRequest)

		plan, err := deployer.Plan(t.Context(), s.request())
		must(t, err)
		equal(t, plan.Result().Targets[0].Add, 2)
		apply(plan).ok().has(tfdeploy.StatusApplied)
		apply(plan).fails(tfdeploy.CodeInvalidRequest, "applied already")
		must(t, plan.Close())

		s.params["var.image"] = "v2"
		refused, err := deployer.Plan(t.Context(), s.request())
		wantError(t, err, tfdeploy.CodeDestroyLimit, "triggers_replace")
		equal(t, s.leftovers(), nil)
		apply(refused).fails(tfdeploy.CodeInvalidRequest, "refused")
	})
}

func TestAppliesOverlapOnlyWhenAskedTo(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		// Each target waits for the other, which ends only if both run at once.
		s.module(`
			variable "host" {}
			resource "terraform_data" "meet" {
			  provisioner "local-exec" { command = "touch $SITE/${var.host}; until [ -e $SITE/a -a -e $SITE/b ]; do sleep 0.05; done" }
			}`)
		s.hosts("a", "b")
		s.params["var.host"], s.params["timeout"] = "{host}", "2m"
		s.options = append(s.options, tfdeploy.WithConcurrency(2))
		s.deploy().ok().has(tfdeploy.StatusApplied, tfdeploy.StatusApplied)
	})
}

func TestEventsFollowTheWork(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "x" {}`)
		s.hosts("a", "b")
		s.deploy().ok()
		var story, applies []string
		for _, e := range s.events {
			line := string(e.Kind) + " " + string(e.Phase) + " " + e.Address + string(e.Action)
			if e.Result != nil {
				line += string(e.Result.Status)
			}
			if e.Target != "b" {
				story = append(story, strings.TrimSpace(line))
			}
			if e.Phase == tfdeploy.PhaseApply {
				applies = append(applies, e.Target)
			}
		}
		equal(t, story, []string{
			"phase fetch", "phase prepare", "phase init", "phase plan", "phase guard", "target guard planned", "phase apply",
			"object_start apply terraform_data.xcreate", "object_done apply terraform_data.xcreate", "phase outputs", "target outputs applied", "end",
		})
		equal(t, slices.Compact(applies), []string{"a", "b"})
	})
}

func TestLocalBackendKeepsAStateForEachName(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers + `output "workspace" { value = terraform.workspace }`)
		s.options = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
		s.hosts("a", "../A")
		s.dryRun().ok().warns(tfdeploy.WarningIgnoredParameter, "backend.*")
		traces, _ := os.ReadDir(s.path("states"))
		equal(t, len(traces), 0)

		s.deploy().ok().has(tfdeploy.StatusApplied, tfdeploy.StatusApplied)
		s.deploy().ok().has(tfdeploy.StatusUnchanged, tfdeploy.StatusUnchanged)
		s.hosts("a")
		s.params["workspace"] = "blue"
		equal(t, s.deploy().ok().has(tfdeploy.StatusApplied).Outputs["workspace"], "blue")
		equal(t, s.state.Writes(), 0)
		// Users' states are at these paths, so they can never change.
		for _, name := range []string{"a/terraform.tfstate", "%2E.%2F%41/terraform.tfstate", "a/workspaces/blue/terraform.tfstate"} {
			equal(t, s.exists(filepath.Join("states/%/shop/prod/net", name)), true)
		}
	})
}

func TestWorkspacesAreCreatedOnlyToBeApplied(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		postgres := s.usePostgres()
		s.module(servers + `output "here" { value = terraform.workspace }`)
		s.hosts("a", "b")
		equal(t, s.dryRun().ok().Targets[1].Add, 2)
		equal(t, postgres.Workspaces(), nil)
		equal(t, s.deploy().ok().Outputs, map[string]string{"a.here": "a", "b.here": "b"})
		equal(t, postgres.Workspaces(), []string{"a", "b"})
		equal(t, s.dryRun().ok().Targets[1].Add, 0)
	})
}

func TestOneDeployerServesCallsAtOnceFromAColdCache(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "random_pet" "name" {}`, "random")
		deployer := s.deployer()
		var calls sync.WaitGroup
		for _, host := range []string{"a", "b", "c"} {
			s.hosts(host)
			request := s.request()
			calls.Go(func() {
				if _, err := deployer.Deploy(t.Context(), request); err != nil || len(s.state.Resources(host)) != 1 {
					t.Errorf("%s has %v: %v", host, s.state.Resources(host), err)
				}
			})
		}
		calls.Wait()
	})
}

func TestTwoSpellingsOfOneStateAreRefused(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers)
		s.hosts("a", "b")
		s.params["backend.address"] = s.state.URL + "/shared" // The lock addresses still differ.
		s.deploy().fails(tfdeploy.CodeInvalidRequest, `"a"`, `"b"`, "share one state")
		equal(t, s.state.Writes(), 0)
	})
}

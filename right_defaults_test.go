//go:build unix

package tfdeploy_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

func TestAnOwnerInAnotherUnicodeForm(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.module(namedServer)
		for range 2 {
			s.deployAs(func(req *tfdeploy.Request) { req.Application = "cafe\u0301" }).ok()
		}
	})
}

func TestABackendSettingFromASecretVariable(t *testing.T) {
	onTofu(t, func(_ *testing.T, s *site) {
		s.archive(s.files(namedServer).With("backend.tf", `
			variable "address" {}
			terraform {
			  backend "http" {
			    address        = var.address
			    lock_address   = var.address
			    unlock_address = var.address
			  }
			}`))
		s.params, s.secrets["address"] = map[string]string{"secret_var.address": "address"}, s.state.URL+"/a"
		s.deploy().ok().has(tfdeploy.StatusApplied)
	})
}

func TestATypoAmongManyUndeclaredValues(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.archive(s.files(sizedDatabase).With("terraform.tfvars", "a1 = 1\na2 = 1\na3 = 1\na4 = 1\na5 = 1\na6 = 1\na7 = 1\na8 = 1\na9 = 1\nsise = \"large\"\n"))
		for range 2 {
			s.dryRun().fails(tfdeploy.CodeInvalidArtifact, "sise")
		}
	})
}

func TestAVariableThatTFVarsSetGetsNoDefault(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.archive(s.files(sizedDatabase).With("terraform.tfvars", "size = \"large\"\nsizes = [\"old\"]\n"))
		s.dryRun().ok()
	})
}

func TestADataSourceInACheckCausesNoApply(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(namedServer+`
			check "health" {
			  data "local_file" "probe" { filename = "${path.module}/backend.tf" }
			  assert {
			    condition     = data.local_file.probe.content != ""
			    error_message = "empty"
			  }
			}`, "local")
		s.deploy().ok()
		tally := tallyEngine(s)
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
		tally.is(t, engineTally{"init": 1, "plan": 1})
	})
}

func TestOneTargetsTypoHidesNoDrift(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.module(sizedDatabase)
		s.targets = []tfdeploy.Target{{Host: "north"}, {Host: "south", Vars: map[string]string{"sise": "large"}}}
		s.checkDrift().has(tfdeploy.StatusPending, tfdeploy.StatusFailed).fails(tfdeploy.CodeInvalidRequest, "south")
	})
}

func TestADeletedLocalState(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.options, s.params = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states")))), nil
		s.module(namedServer)
		s.deploy().ok()
		must(t, os.RemoveAll(s.path("states")))
		s.deploy().fails(tfdeploy.CodeWrongState)
	})
}

func TestAFailedFirstApplyIsRemembered(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		s.module(`resource "terraform_data" "vm" {
		  provisioner "local-exec" { command = "false" }
		}`)
		s.deploy().fails(tfdeploy.CodeApplyFailed)
		s.state.SetState("a", nil)
		s.dryRun().fails(tfdeploy.CodeWrongState)
	})
}

func TestAnApplyThatWaitsForItsTurnIsNotDead(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		postgres := s.usePostgres()
		s.module(namedServer)
		busy := newSite(t, s.engine)
		busy.module(slowApply)
		oneEngine := tfdeploy.WithMaxEngines(1)
		deployer := s.deployer(oneEngine)
		plan, err := deployer.Plan(t.Context(), s.request())
		must(t, err)
		defer plan.Close()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// The other call takes the only place just before the apply.
		var once sync.Once
		crowded, err := deployer.With(tfdeploy.WithEvents(func(e tfdeploy.Event) {
			if e.Kind == tfdeploy.EventPhase && e.Phase == tfdeploy.PhaseApply {
				once.Do(func() {
					busy.deployInBackground(ctx, oneEngine)
					busy.awaitFile("started")
				})
			}
		}))
		must(t, err)
		applied := make(chan outcome, 1)
		go func() { applied <- s.outcome(crowded.Apply(t.Context(), plan)) }()
		busy.awaitFile("started")
		time.Sleep(time.Second)
		equal(t, countMarks(postgres.Workspaces()), 0)
		cancel()
		(<-applied).ok().has(tfdeploy.StatusApplied)
	})
}

package tfdeploy_test

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestMessagesSpeakOfWhatTheUserWrote(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`variable "region" {}`)
		s.dryRun().fails(tfdeploy.CodePlanFailed, `"region"`, "var.NAME")

		s.archive(s.files("").With("terraform.tfvars", `retired = "its value"`))
		s.dryRun().ok().warns(tfdeploy.WarningUndeclaredVariable, `"retired", so its value in terraform.tfvars`)

		s.module(`module "net" { source = "./absent" }`)
		s.dryRun().fails(tfdeploy.CodeInitFailed, "child modules", "absent")

		s.module("")
		s.params["backend.bucket"] = "x"
		equal(t, s.dryRun().fails(tfdeploy.CodeInitFailed, `"bucket"`, "backend.*").Errors[0].Diagnostics[0].File, "")
	})
}

func TestMessagesLeaveOutNoise(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(strings.Repeat(`resource "terraform_data" "twin" {}`+"\n", 2))
		equal(t, len(s.dryRun().fails(tfdeploy.CodeInitFailed, "Duplicate", "main.tf:2").Errors[0].Diagnostics), 1)

		s.archive(s.files("").With("terraform.tfvars", "a = 1 \x00 \x00 \x00"))
		equal(t, strings.Count(s.dryRun().err.Error(), "Invalid character ("), 1)

		s.module(`resource "terraform_data" "job" {
			provisioner "local-exec" { command = "seq 900; exit 1" }
		}`)
		message := s.deploy().fails(tfdeploy.CodeApplyFailed, "exit status 1", "[...]", "900").err.Error()
		if lines := strings.Count(message, "\n"); lines > 100 {
			t.Errorf("the message has %d lines", lines)
		}
	})
}

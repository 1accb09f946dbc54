//go:build unix

package tfdeploy_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

func TestMistakesThatStopADeployBeforeItsInit(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		tally := tallyEngine(s)
		s.module(sizedDatabase)
		s.params["var.sise"] = "large"
		s.deploy().fails(tfdeploy.CodeInvalidRequest, `"sise"`, `"size" would not get that value`)
		delete(s.params, "var.sise")

		s.module(`terraform { required_version = "< 1.0" }`)
		s.deploy().fails(tfdeploy.CodeEngineUnavailable, "required_version", "< 1.0").mayRetry(false)

		s.params["secret_var.password"], s.secrets["db"] = "db", "\n"
		s.deploy().fails(tfdeploy.CodeSecretUnavailable, "secret_var.password", "is empty").mayRetry(false)
		tally.is(t, nil)
	})
}

func TestImportedValuesAreNeverExpanded(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const route = "https://{host}/{enviroment}"
		s.module(sizedDatabase)
		earlier := &tfdeploy.Result{Exports: map[string]tfdeploy.Exported{"route": {Format: tfdeploy.ExportString, Value: route}}}
		req, err := tfdeploy.Imports{ParamsFrom: map[string]tfdeploy.ImportRef{"var.size": {Import: "api", Export: "route"}}}.
			Resolve(s.request(), map[string]*tfdeploy.Result{"api": earlier})
		must(t, err)
		equal(t, s.outcome(s.deployer().Deploy(t.Context(), req)).ok().Outputs["size"], route)
	})
}

func TestWhatAnApplyLeavesBehindIsReported(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(`
			resource "terraform_data" "vault" {
			  input = "sealed"
			  provisioner "local-exec" { command = "echo shard > unseal.txt" }
			}
			check "open" {
			  assert {
			    condition     = terraform_data.vault.output == "open"
			    error_message = "the vault is still sealed"
			  }
			}`)
		s.archive(files.With(module.LockFile, s.files("", "random")[module.LockFile]))
		tally := tallyEngine(s)
		s.deploy().ok().warns(tfdeploy.WarningFilesKept, "unseal.txt").warns(tfdeploy.WarningCheckFailed, "the vault is still sealed")
		tally.is(t, engineTally{"init": 1, "plan": 1, "apply": 1}) // No init installs the provider that nothing uses.

		var kept []string
		must(t, fs.WalkDir(os.DirFS(s.dir), ".", func(path string, _ fs.DirEntry, err error) error {
			if filepath.Base(path) == "unseal.txt" {
				kept = append(kept, s.read(path))
			}
			return err
		}))
		equal(t, kept, []string{"shard\n"})
	})
}

func TestTheEngineFollowsASecretVariable(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.archive(s.files(`
			resource "local_file" "login" {
			  filename = "$SITE/login"
			  content  = var.password
			  lifecycle { ignore_changes = [content] }
			}
			output "earlier" { value = local_file.login.content }
			output "plain" { value = "shown" }`, "local").
			With("more.tf.json", `{"variable": {"password": {}}, "output": {"part": {"value": "${upper(substr(var.password, 0, 9))}"}}}`))
		s.params["secret_var.password"] = "db"
		seen := s.onlooker()
		for _, password := range []string{"marmalade-first", "pineapple-second"} {
			s.secrets["db"] = password
			got := s.deploy().ok().warns(tfdeploy.WarningOutputWithheld, "earlier").warns(tfdeploy.WarningOutputWithheld, "part")
			equal(t, got.Outputs, map[string]string{"plain": "shown"})
			seen.sawNone(got, "marmalade", "MARMALADE", "pineapple", "PINEAPPLE")
		}

		s.module(`
			variable "password" {}
			resource "terraform_data" "user" { for_each = toset(split("-", var.password)) }`, "local")
		seen.sawNone(s.deploy().fails(tfdeploy.CodePlanFailed, "for_each", "plain variable").mayRetry(false), "pineapple")
	})
}

func TestMessagesHideWhatIsSensitiveWithoutBeingASecret(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "pin" { sensitive = true }
			resource "random_password" "root" {
			  length  = 24
			  special = false
			}
			resource "local_sensitive_file" "login" {
			  filename = "$SITE/login"
			  content  = "${random_password.root.result} ${var.pin}"
			}
			resource "terraform_data" "connect" {
			  depends_on = [local_sensitive_file.login]
			  provisioner "local-exec" { command = "echo denied $(cut -c1-24 $SITE/login), $(cut -c26- $SITE/login), $API_TOKEN; exit 1" }
			}`, "random", "local")
		s.params["var.pin"], s.params["plain_env.API_TOKEN"] = "tangerine", "quicksilver"
		seen := s.onlooker()
		seen.sawNone(s.deploy().fails(tfdeploy.CodeApplyFailed, "denied"), s.read("login")[:24], "tangerine", "quicksilver")
	})
}

func TestAProtectPatternMustMatchInSomeTarget(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers)
		s.targets = []tfdeploy.Target{{Host: "a", Vars: map[string]string{"servers": "1"}}, {Host: "b"}}
		s.deploy().ok()

		s.targets[0].Vars["image"], s.params["max_destroy"] = "v2", "1"
		s.params["protect"] = "terraform_data.server[2]"
		s.dryRun().fails(tfdeploy.CodeProtected, "server[2]", "matches no object").has(tfdeploy.StatusRefused, tfdeploy.StatusPlanned)

		// Only the later stage has this object.
		s.params["protect"] = "terraform_data.server[1]"
		stages := tfdeploy.WithSchedule(func(ctx context.Context, _ tfdeploy.Request, deploy deployStage) (err error) {
			if _, err = deploy(ctx, tfdeploy.Batch{Hosts: []string{"a"}}); err == nil {
				_, err = deploy(ctx, tfdeploy.Batch{Hosts: []string{"b"}})
			}
			return err
		})
		s.applyApproved(s.sealPlan(), stages).ok().has(tfdeploy.StatusApplied, tfdeploy.StatusUnchanged)
	})
}

func TestAFailedSealedApplyInvitesNoRetry(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			resource "terraform_data" "first" {}
			resource "terraform_data" "second" {
			  depends_on = [terraform_data.first]
			  provisioner "local-exec" { command = "false" }
			}
			resource "terraform_data" "third" { depends_on = [terraform_data.second] }`)
		approved := s.sealPlan()
		failed := s.applyApproved(approved).fails(tfdeploy.CodeApplyFailed, "make a new one", "tainted").mayRetry(false)
		var progress []tfdeploy.Progress
		for _, resource := range failed.Targets[0].Resources {
			progress = append(progress, resource.Progress)
		}
		equal(t, progress, []tfdeploy.Progress{tfdeploy.ProgressDone, tfdeploy.ProgressFailed, tfdeploy.ProgressNotStarted})
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale)
		s.deployAs(staging).fails(tfdeploy.CodeWrongState) // Even a failed first apply has claimed its state.
	})
}

func TestAFailedActionInvitesNoRetry(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		if s.engine.Name != "terraform" {
			t.Skip("only Terraform has actions")
		}
		s.engine.SkipBefore(t, "1.14")
		s.module(`
			action "local_command" "migrate" {
			  config { command = "false" }
			}
			resource "terraform_data" "db" {
			  lifecycle {
			    action_trigger {
			      events  = [after_create]
			      actions = [action.local_command.migrate]
			    }
			  }
			}`, "local")
		s.deploy().fails(tfdeploy.CodeApplyFailed, "by hand", "action.local_command.migrate").mayRetry(false)
	})
}

func TestTerraformSaysThatOpenTofuWroteTheState(t *testing.T) {
	onTofu(t, func(t *testing.T, s *site) {
		s.module(onePet, "random")
		s.deploy().ok()
		before := s.state.State("a")
		s.engine = testkit.Terraform(t)
		s.module(onePet, "random")
		s.deploy().fails(tfdeploy.CodeLockFile, "written by the other engine", "replace-provider").mayRetry(false)
		equal(t, bytes.Equal(s.state.State("a"), before), true)
	})
}

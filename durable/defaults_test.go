package durable_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestAVanishedStateIsRefusedOnEveryWorkerUnlessItIsClaimed(t *testing.T) {
	s := tofuSite(t)
	stop := s.start("one")
	s.await(s.submit(s.release("r1", "a")).ID, durable.StateSucceeded)
	stop()
	s.state.SetState("a", nil)

	s.start("two")
	s.awaitFailure(s.submit(s.release("r2", "a")).ID, tfdeploy.CodeWrongState)
	claiming := s.release("r3", "a")
	claiming.Request.Params.ClaimState = true
	s.await(s.submit(claiming).ID, durable.StateSucceeded)
	s.await(s.submit(s.release("r4", "a")).ID, durable.StateSucceeded)

	s.state.SetState("a", nil)
	s.awaitFailure(s.ok(s.client.Rollback(t.Context(), "r4", durable.RollbackOptions{})).ID, tfdeploy.CodeWrongState)
	s.await(s.ok(s.client.Rollback(t.Context(), "r4", durable.RollbackOptions{ID: "back", ClaimState: true})).ID, durable.StateSucceeded)
}

func TestLaterStagesResumeAndRollbackRefuseOtherChildModules(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	repository := t.TempDir()
	publish := func(hcl string) {
		s.must(os.WriteFile(filepath.Join(repository, "main.tf"), []byte(hcl), 0o600))
		for _, args := range []string{"init", "add .", "commit -m all", "tag --force v1.0.0"} {
			git := exec.Command("git", strings.Fields("-c user.name=test -c user.email=test@localhost "+args)...)
			git.Dir, git.Env = repository, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + repository}
			s.must(git.Run())
		}
	}
	publish(`resource "terraform_data" "first" {}`)
	s.artifact = testkit.Archive(t, testkit.Tofu(t).Module(t, "http", module+fmt.Sprintf(`module "far" { source = "git::file://%s?ref=v1.0.0" }`, repository)))
	stop := s.start("one")
	s.await(s.submit(s.release("r1", "a")).ID, durable.StateSucceeded)
	r := s.release("r2", "a", "b")
	r.Rollout = rollout.Config{Waves: waves("a", "b"), ApprovalsBetween: []string{"a"}}
	s.await(s.submit(r).ID, durable.StateAwaitingApproval)
	stop()

	publish("resource \"terraform_data\" \"first\" {}\nresource \"terraform_data\" \"second\" {}")
	s.start("two") // It has nothing cached.
	s.ok(s.client.Approve(ctx, "r2", durable.Answer{}))
	s.awaitFailure("r2", tfdeploy.CodeInvalidArtifact, "modules")
	s.awaitFailure(s.ok(s.client.Resume(ctx, "r2", durable.ResumeOptions{})).ID, tfdeploy.CodeInvalidArtifact, "modules")
	s.awaitFailure(s.ok(s.client.Rollback(ctx, "r2", durable.RollbackOptions{})).ID, tfdeploy.CodeInvalidArtifact, "modules")
	equal(t, len(s.state.Resources("a"))+len(s.state.Resources("b")), 2)
}

func TestAProtectPatternMayMatchInOneTargetOnly(t *testing.T) {
	s := tofuSite(t)
	s.start("one")
	deploy := func(id, namesOfB, protect string) string {
		r := s.release(id, "a", "b")
		r.Request.Targets[0].Vars, r.Request.Targets[1].Vars = map[string]string{"names": "database"}, map[string]string{"names": namesOfB}
		r.Request.Params.MaxDestroy, r.Request.Params.Protect = 1, []string{fmt.Sprintf("terraform_data.x[%q]", protect)}
		return s.submit(r).ID
	}
	s.await(deploy("r1", "one,two", "database"), durable.StateSucceeded)
	equal(t, statuses(s.await(deploy("typo", "one", "base"), durable.StateFailed)), "a=skipped b=refused")
	s.await(deploy("r2", "one", "database"), durable.StateSucceeded)
}

func TestAnImportedValueIsNotExpanded(t *testing.T) {
	s := tofuSite(t)
	s.start("one")
	net, web := s.release("net", "a"), s.release("web", "b")
	net.Request.Targets[0].Vars = map[string]string{"names": "{host}"}
	net.Request.Exports = map[string]tfdeploy.Export{"names": {From: "deploy.names"}}
	web.Request.Artifact.Name, web.Current = "web", map[string]durable.Line{"net": s.await(s.submit(net).ID, durable.StateSucceeded).Line}
	web.Imports.ParamsFrom = map[string]tfdeploy.ImportRef{"var.names": {Import: "net", Export: "names"}}
	equal(t, s.await(s.submit(web).ID, durable.StateSucceeded).Outputs["names"], "{host}")
}

func TestGivingUpALostWorkerRemovesItsMarkInTheBackend(t *testing.T) {
	s, ctx := tofuSite(t), t.Context()
	// The provisioner's parent is the engine.
	s.artifact = testkit.Archive(t, testkit.Tofu(t).Module(t, "pg", strings.Replace(module, "echo ${var.host} >> started", "echo $PPID > engine; echo ${var.host} >> started", 1)))
	r := interruptible(s.release("r1", "a"))
	r.Request.Params.Backend = map[string]string{"conn_str": s.Database}
	release := s.set("hold-a")
	s.submit(r)
	lost := s.spawn("one")
	s.awaitStart("a")
	pid, err := strconv.Atoi(s.logged("engine"))
	s.must(err)
	engine, err := os.FindProcess(pid)
	s.must(err)
	s.must(lost.Kill())
	_ = engine.Kill() // Had it already saved its state, the mark would still be there.
	release()

	s.start("two")
	s.ok(s.client.Resume(ctx, "r1", durable.ResumeOptions{}))
	s.awaitFailure("r1", tfdeploy.CodeStateUnknown, `worker "one"`)
	_, err = s.newWorker("elsewhere").Deployer.Deploy(ctx, r.Request)
	wantError(t, err, tfdeploy.CodeStateUnknown)

	s.ok(s.client.Resume(ctx, "r1", durable.ResumeOptions{LostWorkers: []string{"one"}}))
	equal(t, statuses(s.await("r1", durable.StateSucceeded)), "a=applied")
}

package tfdeploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func refusingGuard(reason string) tfdeploy.Option {
	return tfdeploy.WithGuard(tfdeploy.GuardFunc(func(context.Context, tfdeploy.Review) error { return errors.New(reason) }))
}

// guardedBy is a dry-run with further parameters.
func (s *site) guardedBy(params map[string]string) outcome {
	defer func(own map[string]string) { s.params = own }(maps.Clone(s.params))
	maps.Copy(s.params, params)
	return s.dryRun()
}

// refusesOnly checks which addresses a refusal lists.
func (o outcome) refusesOnly(code tfdeploy.Code, addresses ...string) outcome {
	o.t.Helper()
	o.fails(code).has(tfdeploy.StatusRefused)
	var listed []string
	for line := range strings.Lines(o.err.Error()) {
		if line, indented := strings.CutPrefix(line, "  "); indented {
			address, _, _ := strings.Cut(line, "  ")
			listed = append(listed, address)
		}
	}
	equal(o.t, listed, addresses)
	return o
}

func movedBlock(from, to string) string {
	return fmt.Sprintf("\nmoved {\n from = %s\n to = %s\n}\n", from, to)
}

// moduleWithChild may call "./child", which holds terraform_data.x.
func (s *site) moduleWithChild(hcl string) {
	s.archive(s.files(hcl).With("child/main.tf", `resource "terraform_data" "x" {}`))
}

func TestPatternsNameInstancesAndModules(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.moduleWithChild(`
			resource "terraform_data" "x" { for_each = toset(["a,b", "a.b", "a]b[", "a\"], b", "$${a}\\"]) }
			resource "terraform_data" "x2" { count = 1 }
			module "m" {
			  for_each = toset(["eu.1", "us,2"])
			  source   = "./child"
			}`)
		s.deploy().ok()
		s.module("")
		keyed := []string{
			`terraform_data.x["$${a}\\"]`, `terraform_data.x["a,b"]`, `terraform_data.x["a.b"]`,
			`terraform_data.x["a\"], b"]`, `terraform_data.x["a]b["]`,
		}
		eu, us := `module.m["eu.1"].terraform_data.x`, `module.m["us,2"].terraform_data.x`

		s.guardedBy(map[string]string{"max_destroy": "7"}).fails(tfdeploy.CodeDestroyLimit, "destroys 8 objects and max_destroy is 7")
		s.guardedBy(map[string]string{"max_destroy": "99", "allow_destroy": "*", "protect": strings.Join(keyed, ", ") + `,module.m["us,2"]`}).
			refusesOnly(tfdeploy.CodeProtected, append([]string{us}, keyed...)...)
		s.guardedBy(map[string]string{"protect": "module.m.terraform_data.x, *.x2"}).refusesOnly(tfdeploy.CodeProtected, eu, us, "terraform_data.x2[0]")
		s.guardedBy(map[string]string{"allow_destroy": "terraform_data.x"}).refusesOnly(tfdeploy.CodeDestroyLimit, eu, us, "terraform_data.x2[0]")
		equal(t, len(s.state.Resources("a")), 8)

		s.params["allow_destroy"], s.params["max_destroy"], s.params["protect"] = "terraform_data.x, module.m", "1", "terraform_data.other"
		s.deploy().fails(tfdeploy.CodeProtected, `"terraform_data.other"`, "matches no object")
		s.params["protect"] = "terraform_data.other*"
		equal(t, s.deploy().ok().Targets[0].Destroy, 8)
		equal(t, s.state.Resources("a"), nil)
	})
}

func TestAMoveIsNoWayAroundAGuard(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const db, scratch = "terraform_data.db", "terraform_data.scratch"
		const child = `module "m" { source = "./child" }`
		s.moduleWithChild(child + "\n" + `resource "terraform_data" "db" {}`)
		s.deploy().ok()
		protect := map[string]string{"protect": db + "*", "max_destroy": "99"}

		for name, rest := range map[string]string{
			"deleted":  "",
			"replaced": `resource "terraform_data" "scratch" { triggers_replace = 2 }`,
		} {
			t.Log("moved and", name)
			s.moduleWithChild(child + movedBlock(db, scratch) + rest)
			s.guardedBy(protect).refusesOnly(tfdeploy.CodeProtected, scratch).fails(tfdeploy.CodeProtected, "moved from "+db)
			s.guardedBy(map[string]string{"allow_destroy": scratch}).refusesOnly(tfdeploy.CodeDestroyLimit, scratch)
		}
		s.guardedBy(map[string]string{"allow_destroy": db}).refusesOnly(tfdeploy.CodeDestroyLimit, scratch)
		s.guardedBy(map[string]string{"allow_destroy": db + "," + scratch}).ok()

		// The first of two deploys only moves, and the second would destroy.
		s.moduleWithChild(child + movedBlock(db, scratch) + `resource "terraform_data" "scratch" {}`)
		s.guardedBy(protect).fails(tfdeploy.CodeProtected, "would no longer be protected")

		s.moduleWithChild(`module "n" { source = "./child" }` + movedBlock("module.m", "module.n") +
			movedBlock(db, db+"2") + `resource "terraform_data" "db2" {}`)
		s.guardedBy(map[string]string{"protect": "module.m"}).refusesOnly(tfdeploy.CodeProtected, "module.n.terraform_data.x")
		s.params["protect"] = db + "*, module.m, module.n"
		equal(t, s.deploy().ok().has(tfdeploy.StatusApplied).Targets[0].Resources, []tfdeploy.ResourceChange{
			{Address: "module.n.terraform_data.x", Action: tfdeploy.ActionMove, PreviousAddress: "module.m.terraform_data.x"},
			{Address: db + "2", Action: tfdeploy.ActionMove, PreviousAddress: db},
		})
		equal(t, s.state.Resources("a"), []string{"module.n.terraform_data.x", db + "2"})
	})
}

func TestProtectedObjectsAreNotForgotten(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "db" {}`)
		s.deploy().ok()
		removed := func(address string) string {
			if s.engine.Name == "tofu" { // Forgetting is its default, and older versions take no lifecycle.
				return "removed { from = " + address + " }"
			}
			return "removed {\n from = " + address + "\n lifecycle { destroy = false }\n}"
		}
		protect := map[string]string{"protect": "terraform_data.db"}
		s.module(removed("terraform_data.other") + movedBlock("terraform_data.db", "terraform_data.other"))
		s.guardedBy(protect).fails(tfdeploy.CodeProtected, "terraform_data.db")
		s.module(removed("terraform_data.db"))
		s.guardedBy(protect).fails(tfdeploy.CodeProtected, "terraform_data.db  forgotten")

		s.deploy().fails(tfdeploy.CodeDestroyLimit, "destroys or forgets 1 object")
		s.params["allow_destroy"] = "terraform_data.db"
		forgot := s.deploy().ok().has(tfdeploy.StatusApplied).Targets[0]
		equal(t, forgot.Resources[0].Action, tfdeploy.ActionForget)
		equal(t, forgot.Destroy, 0)
		equal(t, s.state.Resources("a"), nil)
	})
}

func TestADeposedObjectCountsAndIsProtected(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "image" {}
			resource "terraform_data" "vm" {
			  triggers_replace = var.image
			  lifecycle { create_before_destroy = true }
			  provisioner "local-exec" { command = "test ${var.image} != broken" }
			}`)
		s.params["var.image"] = "good"
		s.deploy().ok()
		s.params["var.image"] = "broken"
		s.dryRun().fails(tfdeploy.CodeDestroyLimit, "triggers_replace changed")
		s.params["max_destroy"] = "1"
		s.deploy().fails(tfdeploy.CodeApplyFailed)
		s.dryRun().fails(tfdeploy.CodeDestroyLimit, "destroys 2 objects", "deposed", "tainted")
		s.guardedBy(map[string]string{"protect": "terraform_data.vm"}).refusesOnly(tfdeploy.CodeProtected, "terraform_data.vm", "terraform_data.vm")
	})
}

func TestAnUnknownActionRefusesThePlan(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`resource "terraform_data" "x" {}`)
		s.params["allow_destroy"] = "*"
		s.options = append(s.options, s.filteredEngine("plan|show", `s/"action":"create"/"action":"noop"/; s/\["create"\]/["vaporize"]/`))
		s.deploy().refusesOnly(tfdeploy.CodeGuardRefused, "terraform_data.x").fails(tfdeploy.CodeGuardRefused, "vaporize")
		equal(t, s.state.Writes(), 0)
	})
}

func TestAGuardReadsTheWholePlan(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "password" {}
			resource "terraform_data" "db" { input = { password = var.password, id = 9007199254740993 } }`)
		s.targets = []tfdeploy.Target{{Host: "a"}, {Host: "b", Labels: map[string]string{"frozen": "yes"}}}
		s.params["secret_var.password"], s.secrets["db"] = "db", "correct-horse"
		s.options = append(s.options, tfdeploy.WithGuard(tfdeploy.GuardFunc(func(ctx context.Context, review tfdeploy.Review) error {
			plan, err := review.Plan(ctx)
			if err != nil || review.Target.Labels["frozen"] == "" {
				return err
			}
			after, _ := json.Marshal(plan.ResourceChanges[0].Change.After)
			return fmt.Errorf("%s adds %d: %s", review.Request.Application, review.Summary.Add, after)
		})))
		s.deploy().fails(tfdeploy.CodeGuardRefused, "b: ", "shop adds 1", `{"id":9007199254740993,"password":"[redacted]"}`).
			has(tfdeploy.StatusSkipped, tfdeploy.StatusRefused)

		// A plan that cannot be read is a failure, and no verdict.
		s.hosts("a")
		s.options = append(s.options, s.filteredEngine("show", `s/.{9}$//`))
		s.deploy().fails(tfdeploy.CodePlanFailed, "cannot be read").has(tfdeploy.StatusFailed)
		equal(t, s.state.Writes(), 0)
	})
}

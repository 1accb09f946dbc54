package tfdeploy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/policy"
)

func TestAReviewShowsValuesAndNoSecret(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "port" { default = "port-8080" }
			variable "password" {}
			resource "terraform_data" "rule" { input = { port = var.port } }
			resource "terraform_data" "db" { input = jsonencode({ login = base64encode("app:${var.password}") }) }
			resource "terraform_data" "copy" { input = terraform_data.db.output }`)
		s.secrets["db"], s.params["secret_var.password"] = "old-horse-battery", "db"
		s.deploy().ok()
		s.secrets["db"], s.params["var.port"] = "new-horse-battery", "port-2222"

		rules := testkit.Dir(t, testkit.Files{"ports.rego": `package main
			deny contains message if {
				some change in input.resource_changes
				change.change.after.input.port == "port-2222"
				message := sprintf("%s opens the admin port with %s", [change.address, input.variables.password.value])
			}`})
		ports := policy.Program{Name: "ports", Command: []string{testkit.Tool(t, "conftest"), "test", "--no-color", "--parser", "json", "-p", rules, "-"}}
		const reason = "terraform_data.rule opens the admin port with [redacted]"
		refused := s.outcome(s.deployer(tfdeploy.WithGuard(ports)).Deploy(t.Context(), s.request())).
			fails(tfdeploy.CodeGuardRefused, "ports", reason).has(tfdeploy.StatusRefused)
		if text := refused.Text(); !strings.Contains(text, "changes input") || strings.Contains(text, "port-") {
			t.Errorf("want names and no values:\n%s", text)
		}

		ports.Warn = true
		warned := s.outcome(s.deployer(tfdeploy.WithGuard(ports), tfdeploy.WithDiffs()).DryRun(t.Context(), s.request())).
			ok().warns(tfdeploy.WarningPolicy, reason)
		if markdown := warned.Markdown(); !strings.Contains(markdown, `"port-8080" -> "port-2222"`) || strings.Contains(markdown, "tfdeploy_owner") {
			t.Error(markdown)
		}
		report, err := json.Marshal(warned.Result)
		must(t, err)
		if strings.Contains(string(report), "horse-battery") || strings.Contains(string(report), "login") {
			t.Errorf("a secret, or what holds one, is in %s", report)
		}
	})
}

func withDiffs(diffs ...string) *tfdeploy.Result {
	result := new(tfdeploy.Result)
	for i, diff := range diffs {
		result.Targets = append(result.Targets, tfdeploy.TargetResult{
			Host: fmt.Sprint("h", i), Status: tfdeploy.StatusPlanned, Change: 1, Diff: diff,
			Resources:  []tfdeploy.ResourceChange{{Address: "vm.a", Action: tfdeploy.ActionUpdate}},
			Attributes: map[string][]string{"vm.a": {"size", "tags"}},
		})
	}
	return result
}

func TestTargetsWithTheSameDiffAreOneEntry(t *testing.T) {
	t.Parallel()
	result := withDiffs("~ size = 1 -> 2\n", "~ size = 1 -> 3\n", "~ size = 1 -> 2\n")
	equal(t, result.Text(), `3 targets: 0 to add, 3 to change, 0 to destroy

h0, h2: planned (0 to add, 1 to change, 0 to destroy)
  ~ update   vm.a  changes size, tags

    ~ size = 1 -> 2

h1: planned (0 to add, 1 to change, 0 to destroy)
  ~ update   vm.a  changes size, tags

    ~ size = 1 -> 3
`)
	const folded = "vm.a  changes size, tags\n```\n\n<details><summary>Diff</summary>\n\n```hcl\n~ size = 1 -> 2\n```\n\n</details>\n"
	equal(t, strings.Count(result.Markdown(), folded), 1)
}

func TestNoValueLeavesItsFence(t *testing.T) {
	t.Parallel()
	harmless, _ := outsideCode(t, withDiffs("x").Markdown())
	for _, value := range []string{
		"```\n# b", "  ````````\n# b", "~~~\n# b", "\n\n</details>\n\n<img src=x>", "a\r```\r# b", "\x1b[2J", strings.Repeat("`", 100_000) + "\n# b",
	} {
		result := withDiffs(value)
		if outside, _ := outsideCode(t, result.Markdown()); outside != harmless || strings.ContainsAny(result.Text()+result.Markdown(), "\x1b\r") {
			t.Errorf("%.40q changes the page:\n%s", value, outside)
		}
	}
}

func TestLargeDiffsShareThePage(t *testing.T) {
	t.Parallel()
	for targets, want := range map[int]struct {
		cut     int
		leftOut string
	}{1: {1, ""}, 3: {3, ""}, 100: {6, "diffs"}} {
		diffs := []string{"~ small = 1 -> 2\n"}
		for i := range targets {
			diffs = append(diffs, strings.Repeat(fmt.Sprintf("~ large = %d\n", i), 10_000))
		}
		markdown := withDiffs(diffs...).Markdown()
		_, leftOut, _ := strings.Cut(markdown, "**Left out for size:**")
		if len(markdown) >= 60_000 || len(markdown) < 50_000 || !strings.Contains(markdown, diffs[0]) || !strings.Contains(leftOut, want.leftOut) {
			t.Errorf("%d targets: %d bytes, and left out %q", targets, len(markdown), leftOut)
		}
		equal(t, strings.Count(markdown, "~ update"), targets+1)
		equal(t, strings.Count(markdown, "cut for size"), want.cut)
	}
}

func TestTheHeadlineNamesTheOperation(t *testing.T) {
	t.Parallel()
	for want, operation := range map[string]tfdeploy.Operation{
		"RETIRE; chosen targets only; 1 target": {Retire: true, Hosts: []string{"h0"}},
		"refresh-only; 1 target":                {RefreshOnly: true},
		"chosen targets only; 1 target":         {Select: "region=eu"},
		"chosen objects only; 1 target":         {Resources: []string{"vm.a"}},
		"manual operation; 1 target":            {Adopt: map[string]string{"vm.a": "i-1"}},
	} {
		result := withDiffs("")
		if result.Operation = operation; !strings.HasPrefix(result.Text(), want) || !strings.HasPrefix(result.Markdown(), "### "+want) {
			t.Errorf("want the headline %q:\n%s", want, result.Text())
		}
	}
	result := withDiffs("")
	result.Operation = tfdeploy.Operation{Replace: []string{"vm.a[\"<b>\n\"]"}, AllowDestroy: []string{"*"}}
	if want := "\noperation: replace `vm.a[\"<b>\\n\"]`; allow to destroy `*`\n"; !strings.Contains(result.Markdown(), want) {
		t.Error(result.Markdown())
	}
}

func TestAPolicyCannotRepeatARotatedSecret(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			variable "password" {}
			resource "terraform_data" "marked" { input = "dsn=${var.password}" }
			resource "terraform_data" "bare" { input = nonsensitive("pw=${var.password}") }
			resource "terraform_data" "token" { input = sensitive("made-horse-battery") }`)
		s.secrets["db"], s.params["secret_var.password"] = "old-horse-battery", "db"
		s.deploy().ok()
		s.secrets["db"] = "new-horse-battery"
		for _, warn := range []bool{false, true} {
			result, _ := s.deployer(tfdeploy.WithGuard(policy.Program{Name: "echo", Command: []string{"sh", "-c", "cat; exit 1"}, Warn: warn})).DryRun(t.Context(), s.request())
			if said := result.Text() + fmt.Sprint(result.Err()); strings.Contains(said, "horse-battery") || !strings.Contains(said, `"resource_changes"`) {
				t.Errorf("with Warn %t: %s", warn, said)
			}
		}
	})
}

package module

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func survey(t *testing.T, dir string, tofu bool) *Usage {
	t.Helper()
	usage, err := Survey(dir, filepath.Join(dir, ".terraform", "modules"), tofu)
	must(t, err)
	return usage
}

func TestSurveyFindsTheEnginesProviders(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		dir := testkit.Dir(t, files{
			"main.tf": `terraform {
				  required_providers {
				    cloud  = { source = "Acme/Cloud" }
				    own    = { source = "example.com/acme/own" }
				    legacy = "~> 1.0"
				    moved  = { source = "before/moved" }
				  }
				}
				provider "configured" {}
				provider "cloud" { alias = "west" }
				resource "terraform_data" "a" {}
				resource "implied_thing" "a" {}
				resource "unused_thing" "a" { provider = cloud.west }
				resource "overridden_thing" "a" {}
				check "c" {
				  data "checked_thing" "a" {}
				  assert {
				    condition     = data.checked_thing.a.ok
				    error_message = "no"
				  }
				}
				module "child" { source = "./child" }`,
			"override.tf": `terraform {
				  required_providers { moved = { source = "after/moved" } }
				}
				resource "overridden_thing" "a" { provider = own }`,
			"only.tofu":       `data "tofu_thing" "a" {}`,
			"child/a.tf.json": `{"resource": {"cloud_thing": {"a": {}}, "json_thing": {"a": {"provider": "named"}}}}`,
		})
		before := survey(t, dir, e.Name == "tofu")
		run(t, e, dir, "get")
		var want []string
		for _, match := range regexp.MustCompile(`provider\[(\w+\.(?:com|\w+\.\w+)/.*?)\]`).FindAllStringSubmatch(run(t, e, dir, "providers"), -1) {
			want = append(want, match[1])
		}
		equal(t, before.Providers, sortedSet(want))
		equal(t, survey(t, dir, e.Name == "tofu"), before)
	})
}

func TestSurvey(t *testing.T) {
	t.Parallel()
	tree := files{
		"main.tf": `module "far" { source = "x/y/z" }
			ephemeral "a_ephemeral" "x" { path = "${path.cwd}/${path.module}" }
			action "a_action" "x" {}
			list "a_list" "x" {}
			import { to = module.far[each.key].a_imported.x[each.key] }
			moved {
			  from = a_from.x["k"]
			  to   = module.far.a_to.x
			}
			moved {
			  from = module.old
			  to   = module.far.module.new[0]
			}
			# abspath(path.cwd)
			locals { a = [for f in var.path.cwd : core::abspath(f)] }`,
		".terraform/modules/far/a.tf.json": `{"removed": [{"from": "a_removed.x"}],
			"terraform": {"required_providers": {"b": {"source": "c/b", "configuration_aliases": ["b.x"]}}},
			"locals": {"//": "${path.cwd}", "text": "path.cwd", "a": ["\n${abspath(\".\")}"]}}`,
	}
	_, err := Survey(testkit.Dir(t, tree), t.TempDir(), true)
	wantError(t, err, `module "far" is not installed`)

	dir := testkit.Dir(t, tree.With(".terraform/modules/modules.json", `{"Modules": [{"Dir": "."}, {"Key": "far", "Source": "r.example/x/y/z", "Dir": ".terraform/modules/far"}]}`))
	equal(t, survey(t, dir, true), &Usage{
		Providers: []string{"registry.opentofu.org/c/b", "registry.opentofu.org/hashicorp/a"},
		Types:     []string{"a_action", "a_ephemeral", "a_from", "a_imported", "a_list", "a_removed", "a_to"},
		Unstable:  []string{".terraform/modules/far/a.tf.json:3: abspath()", "main.tf:15: abspath()", "main.tf:2: path.cwd"},

		Remote: true, Floating: []string{"main.tf:1: module.far (r.example/x/y/z)"},
	})
}

func TestSurveyFindsTheHomeDirectory(t *testing.T) {
	t.Parallel()
	usage := survey(t, testkit.Dir(t, files{
		"a.tf": `locals {
			  a = pathexpand("~/.ssh")
			  b = filemd5("~/${var.name}")
			  c = [file("a~/b"), upper("~/a"), file()]
			}
			resource "local_file" "lost" { filename = "${path.module}/a" }
			resource "local_file" "mended" { filename = "a" }`,
		"override.tf": `resource "local_file" "mended" { filename = "/a" }`,
	}), true)
	equal(t, usage.Unstable, []string{"a.tf:2: pathexpand()", `a.tf:3: filemd5("~/...")`, "a.tf:6: local_file in the work directory"})
}

func TestSurveyDigestsTheWiring(t *testing.T) {
	t.Parallel()
	wiring := func(tree files) string { return survey(t, testkit.Dir(t, tree), true).Wiring }
	call := func(providers string) string {
		return "module \"m\" {\n source = \"./m\"\n providers = " + providers + "\n}"
	}
	plain := files{"call.tf": call("{a = a}"), "m/main.tf": `resource "a_b" "c" { provider = a }`}
	equal(t, wiring(plain), "")

	wired := plain.With("a.tf", `resource "a_b" "c" { provider = a.one }`)
	equal(t, wiring(wired.With("more.tf", `resource "a_b" "d" {}`).With("m/main.tf", "")), wiring(wired))
	equal(t, wiring(plain.With("a.tf.json", `{"resource": {"a_b": {"c": {"provider": "a.one"}}}}`)), wiring(wired))

	seen := map[string]bool{"": true}
	for _, tree := range []files{
		wired,
		wired.With("override.tf", `resource "a_b" "c" { provider = a.two }`),
		plain.With("a.tf", `resource "a_b" "d" { provider = a.one }`),
		plain.With("a.tf", `data "a_b" "c" { provider = a.one }`),
		plain.With("a.tf", `resource "a_b" "c" { provider = a.one["x"] }`),
		plain.With("a.tf", `resource "a_b" "c" { provider = a.one["y"] }`),
		plain.With("m/main.tf", wired["a.tf"]),
		plain.With("call.tf", call("{a = a.one}")),
		plain.With("call.tf", call("{a = a.two}")),
		plain.With("call.tf", call("{a.one = a}")),
	} {
		digest := wiring(tree)
		if seen[digest] {
			t.Errorf("%q is also the wiring of %q", digest, tree)
		}
		seen[digest] = true
	}
}

func TestSurveyFindsDynamicCalls(t *testing.T) {
	t.Parallel()
	tree := files{
		"main.tf":                         `module "far" { source = var.old }`,
		"override.tf":                     `module "far" { source = "x/y/z" }`,
		".terraform/modules/far/main.tf":  "",
		".terraform/modules/modules.json": `{"Modules": [{"Key": "far", "Dir": ".terraform/modules/far"}, {"Key": "x", "Dir": "x"}, {"Key": "far.x", "Dir": "x"}]}`,
		"x/main.tf":                       "",
	}
	equal(t, survey(t, testkit.Dir(t, tree), true).DynamicCalls, false)
	for name, content := range map[string]string{
		"x.tf":                             `module "x" { source = "./${var.x}" }`,
		".terraform/modules/far/x.tf":      "module \"x\" {\n source = \"x/y/z\"\n version = local.v\n}",
		".terraform/modules/far/x.tf.json": `{"module": {"x": {"source": "${var.x}"}}}`,
	} {
		if !survey(t, testkit.Dir(t, tree.With(name, content)), true).DynamicCalls {
			t.Errorf("the call in %s is not dynamic", name)
		}
	}
}

package tfdeploy_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/testkit"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const onePet = `resource "random_pet" "name" {}` + "\n"

// gitRepository commits the files, tags them v1, and returns a directory that a file server can serve.
func gitRepository(t *testing.T, files testkit.Files) string {
	t.Helper()
	dir := testkit.Dir(t, files)
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "all"}, {"tag", "v1"}, {"update-server-info"}} {
		git := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
		git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args[0], err, output)
		}
	}
	return filepath.Join(dir, ".git")
}

func (s *site) registry() string { return module.DefaultRegistry(s.engine.Name == "tofu") }

func TestChildModulesDeployOnceAndStayPut(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const stable = `resource "terraform_data" "place" { triggers_replace = [path.module, path.root, file("${path.module}/data")] }` + "\n"
		repository := gitRepository(t, testkit.Files{
			"app/main.tf": stable + `module "base" { source = "../base" }`, "app/data": "app", "base/setup.sh": "#!/bin/sh\n",
			"base/main.tf": `
				resource "random_pet" "name" {
				  provisioner "local-exec" { command = "${path.module}/setup.sh" }
				}`,
		})
		files := inDirectory("envs/prod", s.files(`module "net" { source = "../../modules/net" }`, "random").With("versions.tf", ""))
		maps.Copy(files, testkit.Files{
			"modules/net/main.tf": stable + fmt.Sprintf(`module "app" { source = "git::file://%s//app?ref=v1" }`, repository), "modules/net/data": "net",
		})
		s.archive(files)
		s.params["module_dir"] = "envs/prod"
		equal(t, s.deploy().ok().Warnings, nil)
		equal(t, s.state.Resources("a"), []string{
			"module.net.module.app.module.base.random_pet.name", "module.net.module.app.terraform_data.place", "module.net.terraform_data.place",
		})
		s.deploy().ok().has(tfdeploy.StatusUnchanged)

		// Only the fetched module shows that a provider is needed.
		s.archive(files.With("envs/prod/"+module.LockFile, ""))
		s.dryRun().fails(tfdeploy.CodeLockFile, "hashicorp/random", "providers lock")
		must(t, tree.Remove(repository))
		equal(t, tfdeploy.Retryable(s.dryRun().fails(tfdeploy.CodeInitFailed, `"app"`).err), false)
	})
}

func TestPathsThatChangeEveryRunAreWarnedOf(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.archive(s.files(`output "here" { value = path.cwd }
			module "child" { source = "./child" }
			resource "local_file" "inventory" {
			  filename = "${path.module}/hosts"
			  content  = ""
			}`, "local").With("child/main.tf", "\noutput \"here\" { value = abspath(path.module) }"))
		got := s.dryRun().ok()
		for _, place := range []string{"main.tf:1: path.cwd", "child/main.tf:2: abspath()", "main.tf:3: local_file"} {
			got.warns(tfdeploy.WarningUnstablePath, place)
		}
	})
}

func TestVariablesInModuleSourcesAndTheBackend(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		repository := gitRepository(t, testkit.Files{"a/main.tf": `resource "terraform_data" "a" {}`, "b/main.tf": onePet})
		files := s.files(fmt.Sprintf(`module "own" { source = "git::file://%s//${var.host}" }`, repository), "random").With("versions.tf", "")
		if s.engine.Name == "tofu" {
			files["backend.tf"] = fmt.Sprintf("variable \"host\" {}\nterraform {\n backend \"http\" { address = \"%s/${var.host}\" }\n}", s.state.URL)
			delete(s.params, "backend.address")
		} else {
			s.engine.SkipBefore(t, "1.15")
			files["variables.tf"] = `variable "host" { const = true }`
		}
		s.archive(files)
		s.hosts("a", "b")
		s.params["var.host"] = "{host}"
		s.planThenApply().ok()
		equal(t, s.state.Resources("a"), []string{"module.own.terraform_data.a"})
		equal(t, s.state.Resources("b"), []string{"module.own.random_pet.name"})
	})
}

func TestAVariableInARemoteModulesSource(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		host := `variable "host" {}`
		if s.engine.Name != "tofu" {
			s.engine.SkipBefore(t, "1.15")
			host = `variable "host" { const = true }`
		}
		repository := gitRepository(t, testkit.Files{
			"main.tf":   host + "\n" + `module "own" { source = "./${var.host}" }`,
			"a/main.tf": `resource "terraform_data" "a" {}`, "b/main.tf": `resource "terraform_data" "b" {}`,
		})
		s.module(fmt.Sprintf("%s\nmodule \"far\" {\n source = \"git::file://%s\"\n host = var.host\n}", host, repository))
		s.hosts("a", "b")
		s.params["var.host"] = "{host}"
		s.applyApproved(s.sealPlan()).ok()
		equal(t, s.state.Resources("a"), []string{"module.far.module.own.terraform_data.a"})
		equal(t, s.state.Resources("b"), []string{"module.far.module.own.terraform_data.b"})
	})
}

func TestLockFilesThatDoNotFitSayHowToMendThem(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		good := s.files(onePet, "random")
		edited := func(pattern, replacement string) testkit.Files {
			return good.With(module.LockFile, regexp.MustCompile(pattern).ReplaceAllString(good[module.LockFile], replacement))
		}
		for name, files := range map[string]testkit.Files{
			"other engine":   edited(s.registry(), module.DefaultRegistry(s.engine.Name != "tofu")),
			"other platform": edited(`h1:[^"]+`, "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="),
			"only zip sums":  edited(`h1:[^"]+`, "zh:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
			"no entry":       good.With(module.LockFile, ""),
			"other version":  good.With("versions.tf", "terraform {\n required_providers {\n random = { version = \"< 2.0\" }\n }\n}"),
		} {
			t.Log("the fault:", name)
			s.archive(files)
			s.deploy().fails(tfdeploy.CodeLockFile, "hashicorp/random", s.engine.Name+" providers lock")
		}
		s.archive(good.With(module.LockFile, "<<<<<<< HEAD\n"))
		s.deploy().fails(tfdeploy.CodeLockFile, module.LockFile, "providers lock")
		s.archive(edited(`version\s*= "[^"]+"`, `version = "1.2.3"`))
		s.deploy().fails(tfdeploy.CodeInitFailed, "hashicorp/random", "1.2.3")
		equal(t, s.state.Writes(), 0)

		// Entries that nothing needs do no harm, even if the mirror lacks them.
		spare := module.LockFileOf([]module.Lock{{Address: s.registry() + "/hashicorp/absent", Version: "1.0.0"}})
		s.archive(good.With(module.LockFile, good[module.LockFile]+string(spare)))
		s.deploy().ok()
	})
}

func TestAProviderThatOnlyTheStateNeeds(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.options = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
		s.params = map[string]string{"workspace": "{host}", "max_destroy": "1"}
		s.hosts("default", "b")
		used, unused := s.files(onePet, "random"), s.files("")
		locked := unused.With(module.LockFile, used[module.LockFile])
		s.archive(used)
		s.deploy().ok()

		s.archive(unused)
		s.hosts("default", "b", "new")
		s.dryRun().fails(tfdeploy.CodeLockFile, "hashicorp/random", "providers lock").has(tfdeploy.StatusFailed, tfdeploy.StatusFailed, tfdeploy.StatusPlanned)

		s.archive(locked)
		s.hosts("default")
		equal(t, s.deploy().ok().Targets[0].Destroy, 1)

		delete(unused, module.LockFile)
		s.archive(unused)
		s.hosts("default", "b")
		s.params["require_lock_file"] = "false"
		s.deploy().ok().has(tfdeploy.StatusUnchanged, tfdeploy.StatusApplied)
	})
}

func TestOpenTofuTakesOverFromTerraform(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("runs real engines: leave out -short")
	}
	s := newSite(t, testkit.Terraform(t))
	s.module(onePet, "random")
	s.deploy().ok()
	s.engine = testkit.Tofu(t)
	s.module(onePet+`resource "random_pet" "more" {}`, "random")
	equal(t, s.deploy().ok().Targets[0].Resources, []tfdeploy.ResourceChange{{Address: "random_pet.more", Action: tfdeploy.ActionCreate}})
}

// replaceProvider puts a script that leaves the file "ran" in place of the only
// provider below dir, and keeps the file's size, inode and modification time.
func (s *site) replaceProvider(dir string) {
	s.t.Helper()
	replaced := 0
	must(s.t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if matched, _ := filepath.Match("terraform-provider-*", filepath.Base(path)); !matched || err != nil {
			return err
		}
		replaced++
		must(s.t, os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\ntouch '%s'\nexit\n", s.path("ran")), 0))
		must(s.t, os.Truncate(path, info.Size()))
		return os.Chtimes(path, info.ModTime(), info.ModTime())
	}))
	equal(s.t, replaced, 1)
}

func TestAChangedProviderNeverRuns(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		random := filepath.Join(s.registry(), "hashicorp", "random")
		must(t, tree.Copy(filepath.Join(testkit.Mirror(t), random), s.path("mirror/"+random)))
		s.options = append(s.options, tfdeploy.WithProviderMirror(s.path("mirror")))
		s.module(onePet, "random")

		// In the cache, between a plan and its apply. The next call replaces it.
		changeCache := tfdeploy.WithGuard(tfdeploy.GuardFunc(func(context.Context, tfdeploy.Review) error {
			s.replaceProvider(s.path("cache"))
			return nil
		}))
		got := s.outcome(s.deployer(changeCache).Deploy(t.Context(), s.request()))
		equal(t, tfdeploy.Retryable(got.fails(tfdeploy.CodeApplyFailed, "hashicorp/random", "changed after it was verified").err), true)
		s.deploy().ok().has(tfdeploy.StatusApplied)

		// In the mirror, which is not read while the cache is sound.
		s.replaceProvider(s.path("mirror"))
		s.dryRun().ok()
		s.replaceProvider(s.path("cache"))
		s.dryRun().fails(tfdeploy.CodeLockFile, "hashicorp/random", "was not run")
		equal(t, s.exists("ran"), false)
	})
}

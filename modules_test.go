package tfdeploy_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// gitRepository commits the files, tags them v1 and v1.0.0, and returns a directory that a file server can serve.
func gitRepository(t *testing.T, files testkit.Files) string {
	t.Helper()
	dir := testkit.Dir(t, files)
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "all"}, {"tag", "v1"}, {"tag", "v1.0.0"}, {"update-server-info"}} {
		git := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
		git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args[0], err, output)
		}
	}
	return filepath.Join(dir, ".git")
}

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
		s.params["var.host"], s.params["require_lock_file"] = "{host}", "false"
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
		s.params["var.host"], s.params["require_lock_file"] = "{host}", "false"
		s.applyApproved(s.sealPlan()).ok()
		equal(t, s.state.Resources("a"), []string{"module.far.module.own.terraform_data.a"})
		equal(t, s.state.Resources("b"), []string{"module.far.module.own.terraform_data.b"})
	})
}

func TestOnlyFixedModulesAreFetchedOnceForAnArtifact(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		tally := tallyEngine(s)
		fetches := func(req tfdeploy.Request) int {
			t.Helper()
			clear(tally)
			equal(t, s.outcome(s.deployer().DryRun(t.Context(), req)).ok().Targets[0].Resources[0].Address, "module.far.terraform_data.a")
			return tally["get"]
		}
		repository := gitRepository(t, testkit.Files{"main.tf": `resource "terraform_data" "a" {}`})
		server := httptest.NewServer(http.FileServer(http.Dir(repository)))
		defer server.Close()
		// This is how a token commonly gets to git, which must not write it into the clone.
		s.secrets["rewrite"] = "url." + strings.Replace(server.URL, "//", "//ci:git-token@", 1) + ".insteadOf"
		s.params["plain_env.GIT_CONFIG_COUNT"], s.params["env.GIT_CONFIG_KEY_0"], s.params["plain_env.GIT_CONFIG_VALUE_0"] = "1", "rewrite", server.URL

		s.module(fmt.Sprintf(`module "far" { source = "git::%s/?ref=v1" }`, server.URL))
		equal(t, []int{fetches(s.request()), fetches(s.request())}, []int{1, 1})

		s.module(fmt.Sprintf(`module "far" { source = "git::%s/?ref=v1.0.0" }`, server.URL))
		stranger := s.request()
		stranger.Tenant = "another"
		equal(t, []int{fetches(s.request()), fetches(s.request()), fetches(stranger)}, []int{1, 0, 1})

		must(t, filepath.WalkDir(s.path("cache"), func(path string, entry fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			wantHidden(t, string(content), "git-token")
			if strings.HasSuffix(path, "far/main.tf") {
				return os.WriteFile(path, []byte(`resource "terraform_data" "b" {}`), 0o600)
			}
			return err
		}))
		equal(t, []int{fetches(s.request()), fetches(s.request())}, []int{1, 0})
	})
}

func TestAModuleWithAnAbsolutePathIsAppliedAsPlanned(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		runs := func(script string) string {
			return `resource "terraform_data" "job" {
				provisioner "local-exec" { command = "${path.module}/` + script + ` >> ` + s.path("ran") + `" }
			}` + "\n"
		}
		script := func(word string) string { return "#!/bin/sh\necho " + word }
		dir := testkit.Dir(t, testkit.Files{
			"top/main.tf":       runs("linked.sh") + `module "inner" { source = "./inner" }` + "\n" + `module "beside" { source = "./beside" }`,
			"top/inner/main.tf": runs("../own.sh"), "top/own.sh": script("inner"),
			"beside/main.tf": runs("own.sh"), "beside/own.sh": script("beside"),
			"shared.sh": script("top"),
		})
		must(t, os.Symlink("../shared.sh", filepath.Join(dir, "top", "linked.sh")))
		must(t, os.Symlink("../beside", filepath.Join(dir, "top", "beside")))
		s.module(fmt.Sprintf(`module "top" { source = "%s/top" }`, dir))
		s.params["require_lock_file"] = "false"
		approved := s.sealPlan()
		must(t, tree.Remove(dir))
		s.applyApproved(approved).ok()
		equal(t, slices.Sorted(strings.FieldsSeq(s.read("ran"))), []string{"beside", "inner", "top"})
	})
}

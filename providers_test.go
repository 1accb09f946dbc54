package tfdeploy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const onePet = `resource "random_pet" "name" {}` + "\n"

func (s *site) registry() string { return module.DefaultRegistry(s.engine.Name == "tofu") }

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

func TestAProviderFromTheOtherEnginesRegistry(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		other := module.DefaultRegistry(s.engine.Name != "tofu")
		files := s.files(onePet, "random")
		files["versions.tf"] = strings.ReplaceAll(files["versions.tf"], "hashicorp/", other+"/hashicorp/")
		lock := strings.ReplaceAll(files[module.LockFile], s.registry(), other)

		s.archive(files.With(module.LockFile, regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(lock, "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=")))
		s.deploy().fails(tfdeploy.CodeLockFile, other+"/hashicorp/random", "checksum")
		s.archive(files.With(module.LockFile, lock))
		s.deploy().ok().has(tfdeploy.StatusApplied)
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

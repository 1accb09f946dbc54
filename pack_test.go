package tfdeploy_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

const (
	packedPet     = `resource "random_pet" "name" {}`
	thisPlatform  = runtime.GOOS + "_" + runtime.GOARCH
	otherPlatform = "freebsd_arm"
)

// pack packs dir into the file at path, which becomes the site's artifact.
func (s *site) pack(dir, path string, opts tfdeploy.PackOptions) string {
	s.t.Helper()
	file, err := os.Create(path)
	must(s.t, err)
	defer file.Close()
	sum, err := s.deployer().Pack(s.t.Context(), dir, file, opts)
	must(s.t, err)
	content, err := os.ReadFile(path)
	must(s.t, err)
	equal(s.t, sum, fmt.Sprintf("%x", sha256.Sum256(content)))
	equal(s.t, s.leftovers(), nil)
	s.source = path
	return sum
}

// packError is the error of a Pack that must write nothing.
func (s *site) packError(dir string, opts tfdeploy.PackOptions) error {
	s.t.Helper()
	var out bytes.Buffer
	sum, err := s.deployer().Pack(s.t.Context(), dir, &out, opts)
	equal(s.t, sum+out.String(), "")
	if text := fmt.Sprint(err); strings.Contains(text, `\x1b`) || strings.Contains(text, "│") {
		s.t.Errorf("the error has the engine's decoration: %s", text)
	}
	equal(s.t, s.leftovers(), nil)
	return err
}

// unpacked returns the files of the site's artifact.
func (s *site) unpacked() testkit.Files {
	s.t.Helper()
	content, err := os.ReadFile(s.source)
	must(s.t, err)
	dir := s.t.TempDir()
	must(s.t, archive.Extract(s.t.Context(), bytes.NewReader(content), dir, archive.Limits{}))
	return filesUnder(s.t, dir)
}

func filesUnder(t *testing.T, dir string) testkit.Files {
	t.Helper()
	files := testkit.Files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func TestPackWritesALockFileThatDeploys(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(packedPet, "random").
			With("tests/a.tftest.hcl", "run \"setup\" {\n module { source = \"./tests/setup\" }\n}").
			With("tests/setup/main.tf", `resource "tls_private_key" "only_for_tests" {}`)
		want := files[module.LockFile]
		delete(files, module.LockFile)
		dir := testkit.Dir(t, files)
		s.pack(dir, s.path("a.tgz"), tfdeploy.PackOptions{})
		equal(t, filesUnder(t, dir), files)
		equal(t, s.unpacked(), files.With(module.LockFile, want))
		s.deploy().ok().has(tfdeploy.StatusApplied)
	})
}

func TestPackLeavesOutWhatDoesNotBelong(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		kept := testkit.Files{
			".terraformignore": "*.log\n",
			"shared/main.tf":   `output "text" { value = "shared" }`,
			"shared/root.hcl":  "module \"m\" { source = \"../../shared\" }\noutput \"text\" { value = module.m.text }",
		}.With("envs/prod/backend.tf", s.files("")["backend.tf"])
		files := kept.With("debug.log", "").With(".git/HEAD", "").With(".DS_Store", "").With("envs/prod/.terraform/x", "").
			With("envs/prod/terraform.tfstate", "{}").With("copy.json", `{"serial": 1, "lineage": "a"}`)
		dir := testkit.Dir(t, files)
		must(t, os.Symlink("../../shared/root.hcl", filepath.Join(dir, "envs/prod/main.tf")))
		opts := tfdeploy.PackOptions{ModuleDir: "envs/prod"}

		first := s.pack(dir, filepath.Join(dir, "a.tgz"), opts)
		s.options = append(s.options, tfdeploy.WithWorkDir(filepath.Join(dir, "work")), tfdeploy.WithCacheDir(filepath.Join(dir, "cache")))
		var named []string
		opts.LeftOut = func(o tfdeploy.Omission) { named = append(named, o.Name) }
		equal(t, s.pack(dir, filepath.Join(dir, "b.tgz"), opts), first)
		equal(t, named, []string{"a.tgz", "copy.json", "envs/prod/terraform.tfstate", "work/"})
		equal(t, s.unpacked(), kept.With("envs/prod/main.tf", kept["shared/root.hcl"]).
			With("envs/prod/"+module.LockFile, "# This module has no providers.\n"))

		s.params["module_dir"] = "envs/prod"
		equal(t, s.deploy().ok().Outputs, map[string]string{"text": "shared"})
	})
}

// mirrorWithOtherPlatform adds a package that is only ever hashed.
func mirrorWithOtherPlatform(t *testing.T) string {
	t.Helper()
	mirror, source := t.TempDir(), testkit.Mirror(t)
	packages, err := fs.Glob(os.DirFS(source), "*/hashicorp/random/*/"+thisPlatform)
	must(t, err)
	for _, name := range packages {
		other := filepath.Join(mirror, filepath.Dir(name), otherPlatform)
		must(t, os.MkdirAll(other, 0o755))
		must(t, os.WriteFile(filepath.Join(other, "terraform-provider-random"), []byte("other"), 0o755))
		must(t, os.Symlink(filepath.Join(source, name), filepath.Join(mirror, name)))
	}
	return mirror
}

func TestPackForSeveralPlatforms(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.options = append(s.options, tfdeploy.WithProviderMirror(mirrorWithOtherPlatform(t)))
		both := tfdeploy.PackOptions{Platforms: []string{thisPlatform, otherPlatform}}
		files := s.files(packedPet, "random")
		wantError(t, s.packError(testkit.Dir(t, files), both), tfdeploy.CodeLockFile, "hashicorp/random", "providers lock", "-platform="+otherPlatform)

		delete(files, module.LockFile)
		wantError(t, s.packError(testkit.Dir(t, files), tfdeploy.PackOptions{Platforms: []string{"plan9_arm"}}), tfdeploy.CodeLockFile, "hashicorp/random", "plan9_arm")
		written := s.pack(testkit.Dir(t, files), s.path("a.tgz"), both)
		equal(t, strings.Count(s.unpacked()[module.LockFile], `"h1:`), 2)
		equal(t, s.pack(testkit.Dir(t, s.unpacked()), s.path("b.tgz"), both), written)
	})
}

func TestPackNeverMendsALockFile(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(packedPet, "random")
		good := files[module.LockFile]
		locks, err := module.ReadLocks(filepath.Join(testkit.Dir(t, files), module.LockFile))
		must(t, err)
		changed := slices.Clone(locks)
		changed[0].Hashes = []string{"h1:" + strings.Repeat("A", 43) + "="}
		tofu := s.engine.Name == "tofu"
		newer := `terraform {
		  required_providers { random = { version = "!= ` + locks[0].Version + `" } }
		}`
		for want, files := range map[string]testkit.Files{
			"has no entry":        files.With(module.LockFile, ""),
			"matches no checksum": files.With(module.LockFile, string(module.LockFileOf(changed))),
			"the other engine":    files.With(module.LockFile, strings.ReplaceAll(good, module.DefaultRegistry(tofu), module.DefaultRegistry(!tofu))),
			"out of date":         files.With("versions.tf", newer),
		} {
			wantError(t, s.packError(testkit.Dir(t, files), tfdeploy.PackOptions{}), tfdeploy.CodeLockFile, want, "hashicorp/random", "providers lock")
		}
	})
}

func TestPackRefusesAnInvalidModule(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		for _, hcl := range []string{`output "a" { value = var.undeclared }`, `unknown "block" {}`, `output "a" {`} {
			wantError(t, s.packError(testkit.Dir(t, s.files(hcl)), tfdeploy.PackOptions{}), tfdeploy.CodeInvalidArtifact, "main.tf:1")
		}
	})
}

func TestPackRefusesWhatWouldBeMissing(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	for want, test := range map[string]struct{ source, link string }{
		`"../shared" is outside`:          {source: "../shared"},
		`"ignored" is missing`:            {source: "./ignored"},
		`the link to "../shared" leaves`:  {link: "../shared"},
		"leads to something that is left": {link: "ignored/main.tf"},
	} {
		dir := filepath.Join(testkit.Dir(t, testkit.Files{
			"shared/main.tf": "", "root/ignored/main.tf": "", "root/.terraformignore": "ignored/",
			"root/main.tf": fmt.Sprintf(`module "m" { source = %q }`, test.source),
		}), "root")
		if test.link != "" {
			must(t, os.Symlink(test.link, filepath.Join(dir, "link")))
		}
		wantError(t, s.packError(dir, tfdeploy.PackOptions{}), tfdeploy.CodeInvalidArtifact, want)
	}
}

func TestPackReportsOtherFailures(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	dir := testkit.Dir(t, s.files(""))
	wantError(t, s.packError(s.path("absent"), tfdeploy.PackOptions{Platforms: []string{"linux/amd64"}}), tfdeploy.CodeInvalidRequest, "absent", "linux/amd64")
	wantError(t, s.packError(t.TempDir(), tfdeploy.PackOptions{}), tfdeploy.CodeInvalidArtifact, "no module")

	_, err := s.deployer(tfdeploy.WithArtifactLimits(tfdeploy.ArtifactLimits{Entries: 1})).Pack(t.Context(), dir, io.Discard, tfdeploy.PackOptions{})
	wantError(t, err, tfdeploy.CodeInvalidArtifact, "limit of 1 entries")

	reader, closed := io.Pipe()
	must(t, reader.Close())
	_, err = s.deployer().Pack(t.Context(), dir, closed, tfdeploy.PackOptions{})
	wantError(t, err, tfdeploy.CodeArtifactUnavailable, "could not be written")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.deployer().Pack(ctx, dir, io.Discard, tfdeploy.PackOptions{})
	wantError(t, err, tfdeploy.CodeCanceled)
}

// moduleRegistry serves acme/app/any 1.2.3 from source, and returns its own host.
func moduleRegistry(s *site, source string) (host string, stop func()) {
	answers := map[string]string{
		"/.well-known/terraform.json": `{"modules.v1": "/v1/"}`,
		"/v1/acme/app/any/versions":   `{"modules": [{"versions": [{"version": "1.2.3"}]}]}`,
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := answers[r.URL.Path]; ok {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, answer)
			return
		}
		w.Header().Set("X-Terraform-Get", source)
		w.WriteHeader(http.StatusNoContent)
	}))
	s.t.Cleanup(server.Close)
	authority := s.path("authority.pem")
	must(s.t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	s.t.Setenv("SSL_CERT_FILE", authority)
	s.options = append(s.options, tfdeploy.WithInheritEnv("SSL_CERT_FILE"))
	return server.Listener.Addr().String(), server.Close
}

// It is not parallel, because an engine that packs gets its certificates only from the host's environment.
func TestPackHoldsRemoteModules(t *testing.T) {
	for _, engine := range []testkit.Engine{testkit.Tofu(t), testkit.Terraform(t)} {
		t.Run(engine.Name, func(t *testing.T) {
			s := newSite(t, engine)
			const object = `resource "terraform_data" "a" { input = file("${path.module}/../data") }` + "\n"
			leaf := httptest.NewServer(http.FileServer(http.Dir(gitRepository(t, testkit.Files{"leaf/main.tf": object, "data": ""}))))
			defer leaf.Close()
			leafSource := "git::" + strings.Replace(leaf.URL, "//", "//ci:hunter22@", 1) + "//leaf?ref=v1"
			repository := gitRepository(t, testkit.Files{
				"app/main.tf": `module "base" { source = "../base" }`, "data": "",
				"base/main.tf": object + fmt.Sprintf(`module "leaf" { source = %q }`, leafSource),
			})
			registry, stop := moduleRegistry(s, "git::file://"+repository)
			files := s.files(`module "one" { source = "./net" }`+"\n"+`module "two" { source = "./net" }`).
				With("net/main.tf.json", `{"module": {"app": {"//": "", "source": "`+registry+`/acme/app/any//app", "version": "~> 1.0"}}}`).
				With("leaf.tf", fmt.Sprintf(`module "leaf" { source = %q }`, leafSource))
			dir := testkit.Dir(t, inDirectory("only", files))
			equal(t, s.pack(dir, s.path("a.tgz"), tfdeploy.PackOptions{}), s.pack(dir, s.path("b.tgz"), tfdeploy.PackOptions{}))
			wantHidden(t, fmt.Sprint(s.unpacked()), "hunter22")

			stop()
			leaf.Close()
			must(t, os.RemoveAll(repository))
			s.deploy().ok()
			equal(t, s.state.Resources("a"), []string{
				"module.leaf.terraform_data.a",
				"module.one.module.app.module.base.module.leaf.terraform_data.a", "module.one.module.app.module.base.terraform_data.a",
				"module.two.module.app.module.base.module.leaf.terraform_data.a", "module.two.module.app.module.base.terraform_data.a",
			})

			err := s.packError(testkit.Dir(t, s.files(fmt.Sprintf(`module "gone" { source = "git::file://ci:hunter22@%s" }`, repository))), tfdeploy.PackOptions{})
			wantError(t, err, tfdeploy.CodeInitFailed, `"gone"`)
			wantHidden(t, err.Error(), "hunter22")
		})
	}
}

func TestPackKeepsTheModesThatArchiveFileHashes(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	modes := map[string]fs.FileMode{"shared": 0o664, "private": 0o600, "built": 0o555}
	files := s.files(`data "archive_file" "code" {
		  type        = "zip"
		  source_dir  = "${path.module}/code"
		  output_path = "`+s.path("code.zip")+`"
		}`, "archive")
	for name := range modes {
		files["code/"+name] = name
	}
	dir := testkit.Dir(t, files)
	for name, mode := range modes {
		must(t, os.Chmod(filepath.Join(dir, "code", name), mode))
	}
	s.pack(dir, s.path("a.tgz"), tfdeploy.PackOptions{})
	s.dryRun().ok()
	zipped, err := zip.OpenReader(s.path("code.zip"))
	must(t, err)
	defer zipped.Close()
	got := map[string]fs.FileMode{}
	for _, file := range zipped.File {
		got[file.Name] = file.Mode()
	}
	equal(t, got, modes)
}

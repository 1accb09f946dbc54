package tfdeploy_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func backendFile(kind string) string { return testkit.Files{}.WithBackend(kind)["backend.tf"] }

func inDirectory(dir string, files testkit.Files) testkit.Files {
	moved := testkit.Files{}
	for name, content := range files {
		moved[dir+"/"+name] = content
	}
	return moved
}

func TestModulesInEveryKindOfFile(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files("", "random").WithBackend("local")
		maps.Copy(files, testkit.Files{
			"main.tf.json": `{"variable": {"zones": {"type": "string"}}, "resource": {"random_pet": {"name": {}}},
				"output": {"zones": {"value": "${var.zones}"}}}`,
			"a_override.tf":      backendFile("remote"),
			"b_override.tf.json": `{"terraform": {"backend": {"http": {}}}, "variable": {"zones": {"type": "list(string)"}}}`,
			"engine.tf":          `output "engine" { value = "terraform" }`,
			"engine.tofu":        `output "engine" { value = "tofu" }`,
			"main.tf~":           "{", ".#main.tf": "{", "._main.tf": "\x00\x05",
			"tests/main.tftest.hcl": "run \"setup\" {\n module { source = \"./tests/setup\" }\n}",
			"tests/setup/main.tf":   `resource "tls_private_key" "only_for_tests" {}`,
			"unit.tftest.json":      `{"run": {"setup": {"module": {"source": "./tests/setup"}}}}`,
		})
		s.archive(inDirectory("./net 1.0 è", files))
		s.params["var.zones"] = `["a"]` + strings.Repeat(" ", 40_000)
		equal(t, s.deploy().ok().Outputs, map[string]string{"zones": `["a"]`, "engine": s.engine.Name})
		equal(t, s.state.Resources("a"), []string{"random_pet.name"})
	})
}

func TestModulesWhoseStateWouldBeLostAreRefused(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		good := s.files(`resource "terraform_data" "db" {}`)
		cloud := "terraform {\n cloud {\n hostname = \"localhost\"\n }\n}"
		refused := map[string]testkit.Files{
			"no remote backend":        good.With("backend.tf", "# "+strings.ReplaceAll(backendFile("http"), "\n", "\n# ")).With("child/main.tf", backendFile("http")),
			"local_state_dir":          good.With("override.tf", backendFile("local")),
			`override.tf sets "inmem"`: good.With("override.tf", backendFile("inmem")),
			"remote backend":           good.WithBackend("remote"),
			"cloud backend":            good.With("z_override.tf", cloud),
		}
		if s.engine.Name == "tofu" {
			refused["would be deleted"] = good.With("backend.tofu", "")
		} else {
			refused["would be deleted"] = good.With("backend.tf", "").With("backend.tofu", backendFile("http"))
		}
		for word, files := range refused {
			s.archive(files)
			s.deploy().fails(tfdeploy.CodeInvalidArtifact, word)
		}
		equal(t, s.state.Writes(), 0)

		// The host's backend replaces whichever block would have won.
		s.archive(good.With("zzz_override.tf", cloud).With("zzz_override.tofu", cloud))
		s.options = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
		s.deploy().ok().warns(tfdeploy.WarningIgnoredParameter, "backend.*")
		equal(t, testkit.Resources(t, []byte(s.read("states/%/shop/prod/net/a/terraform.tfstate"))), []string{"terraform_data.db"})
	})
}

func TestPackedStateAndLitter(t *testing.T) {
	const state = `{"version": 4, "terraform_version": "1.9.0", "serial": 7, "lineage": "packed",
		"outputs": {"old": {"value": "x", "type": "string"}}, "resources": [%s]}`
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(`resource "terraform_data" "db" {}`)
		s.archive(files.With("terraform.tfstate.d/dev/terraform.tfstate", fmt.Sprintf(state, `{"type": "terraform_data"}`)))
		s.deploy().fails(tfdeploy.CodeInvalidArtifact, "terraform.tfstate.d/dev/terraform.tfstate")

		// What is left in a directory in which someone has worked by hand.
		empty := fmt.Sprintf(state, "")
		maps.Copy(files, testkit.Files{
			"terraform.tfstate": empty, "terraform.tfstate.d/dev/terraform.tfstate": empty, "errored.tfstate": empty,
			".terraform/terraform.tfstate":    `{"version": 3, "backend": {"type": "local", "config": {}}}`,
			".terraform/environment":          "dev",
			".terraform/modules/modules.json": "{",
			".terraformrc":                    "{",
		})
		s.archive(files)
		equal(t, s.deploy().ok().Outputs, nil)
		equal(t, s.state.Resources("a"), []string{"terraform_data.db"})
	})
}

func TestArtifactsThatAreRefusedSayWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	good := s.files("")
	unlocked, twoDirs := maps.Clone(good), inDirectory("envs/prod", good)
	delete(unlocked, ".terraform.lock.hcl")
	maps.Copy(twoDirs, inDirectory("modules/net", good))
	for word, files := range map[string]testkit.Files{
		"tar *": unlocked, "no providers": unlocked, "envs/prod": twoDirs, "../x": good.With("../x", ""),
		"main.tf:2": good.With("main.tf", "\nlocals {"),
	} {
		s.archive(files)
		s.deploy().fails(tfdeploy.CodeInvalidArtifact, word).has(tfdeploy.StatusSkipped)
	}
	s.archive(good.With("blob", strings.Repeat("x", 5000)))
	for _, limits := range []tfdeploy.ArtifactLimits{{Entries: 2}, {UnpackedBytes: 4000}, {DownloadBytes: 100}} {
		s.options = []tfdeploy.Option{tfdeploy.WithArtifactLimits(limits)}
		s.deploy().fails(tfdeploy.CodeInvalidArtifact, "limit")
	}
	s.source = s.path("absent.tgz")
	equal(t, tfdeploy.Retryable(s.deploy().fails(tfdeploy.CodeArtifactUnavailable, "absent.tgz").err), false)
	equal(t, s.leftovers(), nil)
}

func TestArtifactFromAServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Tofu(t))
	s.module("")
	packed, err := os.ReadFile(s.source)
	must(t, err)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/team/net.tgz" && user+":"+password == "ci:team-password",
			r.URL.Path == "/net.tgz" && r.Header.Get("Authorization") == "Bearer general-token":
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(packed))
		default:
			http.Error(w, r.Header.Get("Authorization"), http.StatusForbidden)
		}
	}))
	defer server.Close()
	s.secrets["team"], s.secrets["general"] = "team-password\n", "general-token"
	s.options = append(s.options, tfdeploy.WithArtifactCredentials(
		tfdeploy.ArtifactCredential{Prefix: server.URL, Secret: "general"},
		tfdeploy.ArtifactCredential{Prefix: server.URL + "/team", Username: "ci", Secret: "team"},
	))

	s.source = server.URL + "/team/net.tgz"
	s.hosts("a", "b")
	s.deploy().ok()
	equal(t, requests.Load(), 2) // one retry, and none for the second target
	size := int64(len(packed))
	equal(t, slices.ContainsFunc(s.events, func(e tfdeploy.Event) bool {
		return e.Kind == tfdeploy.EventDownload && e.Phase == tfdeploy.PhaseFetch && e.Bytes == size && e.TotalBytes == size
	}), true)

	hash := func(path, pinned string) (string, error) {
		req := s.request()
		req.Artifact.Source, req.Artifact.SHA256 = server.URL+path, pinned
		return s.deployer().ArtifactSHA256(t.Context(), req)
	}
	want := fmt.Sprintf("%x", sha256.Sum256(packed))
	for _, pinned := range []string{"", strings.ToUpper(want)} {
		got, err := hash("/net.tgz", pinned)
		must(t, err)
		equal(t, got, want)
	}
	equal(t, requests.Load(), 3) // the pinned one came from the cache

	_, err = hash("/net.tgz", strings.Repeat("0", 64))
	wantError(t, err, tfdeploy.CodeInvalidArtifact, want)
	_, err = hash("/other.tgz?signature=signed-by-us", "")
	wantError(t, err, tfdeploy.CodeArtifactUnavailable, "403")
	wantHidden(t, err.Error(), "general-token", "signed-by-us")
	equal(t, tfdeploy.Retryable(err), false)
}

func TestDownloadsUseTheHostsClient(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile(testkit.Archive(t, testkit.Files{"main.tf": "", ".terraform.lock.hcl": ""}))
	must(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }))
	defer server.Close()
	request := validRequest()
	request.Artifact.Source = server.URL + "/net.tgz"
	deployer, err := tfdeploy.New(tfdeploy.WithWorkDir(t.TempDir()), tfdeploy.WithCacheDir(t.TempDir()))
	must(t, err)
	_, err = deployer.ArtifactSHA256(t.Context(), request)
	wantError(t, err, tfdeploy.CodeArtifactUnavailable, "certificate")

	deployer, err = deployer.With(tfdeploy.WithHTTPClient(server.Client()))
	must(t, err)
	sum, err := deployer.ArtifactSHA256(t.Context(), request)
	must(t, err)
	equal(t, sum, fmt.Sprintf("%x", sha256.Sum256(content)))
}

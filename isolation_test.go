package tfdeploy_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// A credentialedBackend is a local backend that also sets environment variables.
type credentialedBackend struct {
	dir         string
	credentials map[string]string
}

func (b credentialedBackend) Configure(ctx context.Context, query tfdeploy.BackendQuery) (tfdeploy.BackendConfig, error) {
	config, err := tfdeploy.LocalBackend(b.dir).Configure(ctx, query)
	config.Credentials = b.credentials
	return config, err
}

// recordEnvironment writes what the engine passes on to the file env-HOST.
const recordEnvironment = `
variable "host" {}
resource "terraform_data" "look" {
  provisioner "local-exec" {
    command = "env > '$SITE/env-${var.host}' && test ! -e mark && test ! -e ~/mark && touch mark ~/mark && ls -ld ../.. > '$SITE/mode'"
  }
}
`

func (s *site) recordedEnvironment(host string) map[string]string {
	env := map[string]string{}
	for line := range strings.Lines(s.read("env-" + host)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		env[name] = value
	}
	return env
}

func TestTheEngineGetsOnlyWhatItIsGiven(t *testing.T) {
	testkit.Mirror(t) // found while the environment is still the user's
	home := testkit.Dir(t, testkit.Files{".terraformrc": "{", ".tofurc": "{", ".terraform.d/x.tfrc": "{"})
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": home, "TZ": "Europe/Rome", "LANG": "C.UTF-8", "HOST_ONLY": "x", "INHERITED": "host", "REPLACED": "host",
		"TF_CLI_ARGS_plan": "-destroy", "TF_WORKSPACE": "other", "TF_VAR_host": "other", "TF_LOG": "trace", "TF_DATA_DIR": home,
	} {
		t.Setenv(name, value)
	}
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		s := newSite(t, engine)
		s.module(recordEnvironment)
		s.hosts("a", "b")
		s.secrets["key-a"], s.secrets["key-b"] = "secret of a", "secret of b"
		maps.Copy(s.params, map[string]string{"var.host": "{host}", "env.KEY": "key-{host}", "plain_env.REPLACED": "for {host}"})
		s.options = append(s.options, tfdeploy.WithInheritEnv("INHERITED", "REPLACED", "NOT_SET"))
		s.deploy().ok()

		a, b := s.recordedEnvironment("a"), s.recordedEnvironment("b")
		for name, want := range map[string]string{
			"PATH": os.Getenv("PATH"), "TZ": "Europe/Rome", "LANG": "C.UTF-8", "INHERITED": "host", "REPLACED": "for b", "KEY": "secret of b",
		} {
			equal(t, b[name], want)
		}
		for _, name := range []string{"HOST_ONLY", "NOT_SET", "XDG_CONFIG_HOME", "TF_CLI_ARGS_plan", "TF_WORKSPACE", "TF_LOG", "TRACEPARENT"} {
			if _, set := b[name]; set {
				t.Errorf("%s reached the engine", name)
			}
		}
		work, err := filepath.EvalSymlinks(s.path("work"))
		must(t, err)
		for _, name := range []string{"HOME", "TMPDIR", "TF_CLI_CONFIG_FILE", "PWD"} {
			if a[name] == b[name] || !strings.HasPrefix(b[name], work) {
				t.Errorf("%s is not private: %q and %q", name, a[name], b[name])
			}
		}
		wantHidden(t, s.read("env-b"), "secret of a", home)
		equal(t, s.read("mode")[:10], "drwx------")
		equal(t, s.leftovers(), nil)
	})
}

func TestReservedNamesFromEverySource(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Engine{Path: "never-run"})
	s.source = "never-read.tgz"
	attempts := func(name string) []error {
		_, inherited := tfdeploy.New(tfdeploy.WithInheritEnv(name))
		plain, secret := s.request(), s.request()
		plain.Params.PlainEnv, secret.Params.SecretEnv = map[string]string{name: "x"}, map[string]string{name: "x"}
		_, plugged := s.deployer(tfdeploy.WithBackend(credentialedBackend{s.path("states"), map[string]string{name: "credential"}})).DryRun(t.Context(), s.request())
		return []error{inherited, s.deployer().Validate(plain), s.deployer().Validate(secret), plugged}
	}
	for _, name := range []string{
		"PATH", "HOME", "TMPDIR", "TZ", "LANG", "TF_CLI_ARGS", "TF_CLI_ARGS_apply", "TF_VAR_x", "TF_WORKSPACE", "TF_DATA_DIR",
		"TF_LOG", "TF_LOG_PATH", "TF_LOG_PROVIDER", "TF_REATTACH_PROVIDERS", "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "XDG_CONFIG_HOME",
		"TF_PLUGIN_CACHE_DIR", "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE", "TF_STATE_PERSIST_INTERVAL", "A=B", "",
	} {
		for _, err := range attempts(name) {
			wantError(t, err, tfdeploy.CodeInvalidRequest, name)
		}
	}
	for _, name := range []string{"TF_TOKEN_app_example_com", "TF_HTTP_PASSWORD", "TF_ENCRYPTION", "https_proxy", "GIT_SSH_COMMAND", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
		errs := attempts(name)
		equal(t, errs[:3], make([]error, 3))
		wantError(t, errs[3], tfdeploy.CodeArtifactUnavailable)
	}
}

func TestDirectoriesOfAnyName(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.archive(inDirectory("envs/è prod", s.files(`resource "random_pet" "name" {}`, "random")))
		s.params["module_dir"] = "./envs/è prod/"
		const odd = `my è "${x}" 100% [a]&#?\`
		must(t, os.Mkdir(s.path(odd), 0o700))
		must(t, os.Symlink(testkit.Mirror(t), s.path(odd+"/mirror")))
		must(t, os.Symlink(s.path(odd), s.path("link")))
		s.options = append(s.options, tfdeploy.WithProviderMirror(s.path(odd+"/mirror")), tfdeploy.WithCacheDir(s.path(odd+"/cache")),
			tfdeploy.WithRecoveryDir(s.path(odd+"/recovery")), tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path(odd+"/states"))),
			tfdeploy.WithWorkDir(s.path("link/"+strings.Repeat("d", 200))))
		s.deploy().ok().has(tfdeploy.StatusApplied)

		// Providers announce their socket in a line whose fields are between bars.
		short, err := os.MkdirTemp("", "a|b")
		must(t, err)
		defer os.Remove(short)
		s.options = append(s.options, tfdeploy.WithWorkDir(short))
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
	})
}

func TestDirectoriesMountedNoexec(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		places := []string{"/dev/shm", os.Getenv("XDG_RUNTIME_DIR")}
		i := slices.IndexFunc(places, tree.NoExec)
		if i < 0 {
			t.Skip("needs /dev/shm or $XDG_RUNTIME_DIR to be mounted noexec")
		}
		dir, err := os.MkdirTemp(places[i], "tfdeploy")
		must(t, err)
		defer os.RemoveAll(dir)
		s.options = []tfdeploy.Option{tfdeploy.WithCacheDir(dir)}
		s.module(`resource "random_pet" "name" {}`, "random")
		s.deploy().fails(tfdeploy.CodePlanFailed, dir, "noexec")

		s.options = []tfdeploy.Option{tfdeploy.WithWorkDir(dir)}
		s.deploy().ok()
		s.archive(s.files(`
			resource "random_pet" "name" {}
			resource "terraform_data" "x" {
			  provisioner "local-exec" { command = "./setup.sh" }
			}`, "random").With("setup.sh", "#!/bin/sh\n"))
		s.deploy().fails(tfdeploy.CodeApplyFailed, dir, "noexec")
	})
}

//go:build unix

package tfdeploy_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// A backendUnderTest is one row of the conformance suite.
type backendUnderTest struct {
	// start points the site at the backend, and returns a way to list all that it stores.
	start        func(s *site) (list func() []string)
	noWorkspaces bool
	// lockOutlivesEngine says that a dead engine's lock must be released by hand.
	lockOutlivesEngine bool
	// traces is what the engine's init writes, even for a dry-run.
	traces []string
}

var backendsUnderTest = map[string]backendUnderTest{
	"http": {noWorkspaces: true, lockOutlivesEngine: true, start: func(s *site) func() []string {
		return func() []string { return slices.Repeat([]string{"a"}, len(s.state.Locks())+min(s.state.Writes(), 1)) }
	}},
	"pg": {start: func(s *site) func() []string {
		postgres := s.usePostgres()
		delete(s.params, "workspace")
		return func() []string { return postgres.Query("select name from terraform_remote_state.states") }
	}},
	"local": {start: func(s *site) func() []string {
		s.params, s.options = map[string]string{}, append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
		return func() []string {
			names, _ := fs.Glob(os.DirFS(s.path("states")), "*")
			return names
		}
	}},
	"s3": {lockOutlivesEngine: true, start: func(s *site) func() []string {
		s.engine.SkipBefore(s.t, "1.10")
		return s.useBackend(testkit.S3(s.t), "/"+testkit.Bucket, `<Key>(.*?)</Key>`)
	}},
	"consul": {start: func(s *site) func() []string {
		return s.useBackend(testkit.Consul(s.t), "/v1/kv/?keys", `"(.*?)"`)
	}},
	"gcs": {lockOutlivesEngine: true, traces: []string{"a/default.tfstate"}, start: func(s *site) func() []string {
		return s.useBackend(testkit.GCS(s.t), "/storage/v1/b/"+testkit.Bucket+"/o", `"name":"(.*?)"`)
	}},
	"azurerm": {lockOutlivesEngine: true, traces: []string{"a.tfstate"}, start: func(s *site) func() []string {
		s.engine.SkipBefore(s.t, "1.11")
		azure := testkit.Azure(s.t)
		return s.useBackend(azure, azureListing(s.t, azure), `<Name>(.*?)</Name>`)
	}},
}

// azureListing is the path that lists the container, with an account signature.
func azureListing(t *testing.T, azure *testkit.Backend) string {
	const expiry, version = "2999-01-01T00:00:00Z", "2019-12-12"
	account := azure.Settings["storage_account_name"]
	key, err := base64.StdEncoding.DecodeString(azure.Env["ARM_ACCESS_KEY"])
	must(t, err)
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s\nl\nb\nc\n\n%s\n\n\n%s\n", account, expiry, version)
	return "/" + account + "/" + testkit.Bucket + "?" + url.Values{
		"restype": {"container"}, "comp": {"list"}, "sp": {"l"}, "ss": {"b"}, "srt": {"c"}, "se": {expiry}, "sv": {version},
		"sig": {base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}.Encode()
}

// useBackend lists what the backend stores by picking the names out of its answer at a path.
func (s *site) useBackend(backend *testkit.Backend, path, name string) (list func() []string) {
	s.backend, s.params = backend.Type, backend.Params()
	return func() (names []string) {
		response, err := http.Get(backend.URL + path)
		must(s.t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		must(s.t, err)
		for _, match := range regexp.MustCompile(name).FindAllSubmatch(answer, -1) {
			names = append(names, string(match[1]))
		}
		return names
	}
}

func TestBackendConformance(t *testing.T) {
	t.Parallel()
	for name, backend := range backendsUnderTest {
		t.Run(name, func(t *testing.T) {
			eachSite(t, func(_ *testing.T, s *site) {
				list := backend.start(s)
				s.module(servers + `output "workspace" { value = terraform.workspace }`)
				backend.dryRunLeavesNoTrace(s, list)
				backend.racingFirstDeploysBuildOnce(s, list)
				backend.workspacesAreApart(s)
				backend.cancelKeepsTheStateAndUnlocks(s)
				backend.aDeadEnginesLockCanBeReleased(s)
			})
		})
	}
}

func (b backendUnderTest) dryRunLeavesNoTrace(s *site, list func() []string) {
	equal(s.t, s.dryRun().ok().Targets[0].Add, 2)
	if !b.noWorkspaces {
		s.params["workspace"] = "blue"
		equal(s.t, s.dryRun().ok().Targets[0].Add, 2)
		delete(s.params, "workspace")
	}
	equal(s.t, list(), b.traces)
}

func (b backendUnderTest) racingFirstDeploysBuildOnce(s *site, list func() []string) {
	// Both have planned against the empty state before either applies.
	var planned sync.WaitGroup
	planned.Add(2)
	var statuses []tfdeploy.Status
	var racers []func() outcome
	for range 2 {
		arrive := sync.OnceFunc(func() { planned.Done(); planned.Wait() })
		racers = append(racers, s.deployInBackground(s.t.Context(), s.elsewhere(), tfdeploy.WithEvents(func(event tfdeploy.Event) {
			if event.Kind == tfdeploy.EventTarget {
				arrive()
			}
		})))
	}
	for _, wait := range racers {
		statuses = append(statuses, wait().ok().Targets[0].Status)
	}
	slices.Sort(statuses)
	equal(s.t, statuses, []tfdeploy.Status{tfdeploy.StatusApplied, tfdeploy.StatusUnchanged})
	equal(s.t, len(list()), 1)

	again := s.deploy().ok().has(tfdeploy.StatusUnchanged)
	equal(s.t, again.Outputs["workspace"], "default")
	equal(s.t, slices.DeleteFunc(again.Warnings, func(w tfdeploy.Warning) bool { return w.Code == tfdeploy.WarningIgnoredBackend }), nil)
}

func (b backendUnderTest) workspacesAreApart(s *site) {
	s.params["workspace"] = "blue"
	if b.noWorkspaces {
		s.deploy().fails(tfdeploy.CodeInvalidRequest, "no workspaces")
		delete(s.params, "workspace")
		return
	}
	s.params["claim_state"] = "true"
	defer delete(s.params, "claim_state")
	equal(s.t, s.deploy().ok().has(tfdeploy.StatusApplied).Outputs["workspace"], "blue")
}

func (b backendUnderTest) cancelKeepsTheStateAndUnlocks(s *site) {
	s.module(servers + slowApply)
	s.params["lock_timeout"] = "0s"
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	wait := s.deployInBackground(ctx, s.elsewhere())
	s.awaitFile("started")
	s.deploy().fails(tfdeploy.CodeStateLocked).mayRetry(true)
	cancel()
	wait().fails(tfdeploy.CodeCanceled)

	left := s.dryRun().fails(tfdeploy.CodeDestroyLimit, "tainted").Targets[0].Resources
	equal(s.t, len(left), 1)
	equal(s.t, left[0].Address, "terraform_data.slow")
}

func (b backendUnderTest) aDeadEnginesLockCanBeReleased(s *site) {
	if !b.lockOutlivesEngine {
		return
	}
	s.params["max_destroy"] = "2"
	s.module(servers + `
		resource "terraform_data" "crash" {
		  provisioner "local-exec" { command = "kill -9 $PPID" }
		}`)
	s.outcome(s.deployer(s.elsewhere()).Deploy(s.t.Context(), s.request())).fails(tfdeploy.CodeStateUnknown, "unlock")
	locked := s.dryRun().fails(tfdeploy.CodeStateLocked, "lock ID")
	must(s.t, s.unlockState(locked.Errors[0].Lock.ID))
	s.dryRun().ok()
}

func TestTwentyNewPostgresWorkspacesAtOnce(t *testing.T) {
	t.Parallel()
	var hosts []string
	for i := range 20 {
		hosts = append(hosts, fmt.Sprintf("host-%02d", i))
	}
	for name, size := range map[string]int{"one call": len(hosts), "racing deployers": 1} {
		t.Run(name, func(t *testing.T) {
			eachSite(t, func(t *testing.T, s *site) {
				postgres := s.usePostgres()
				s.module(`resource "terraform_data" "x" {}`)
				s.params["lock_timeout"] = "10m"
				var calls []func() outcome
				for some := range slices.Chunk(hosts, size) {
					s.hosts(some...)
					calls = append(calls, s.deployInBackground(t.Context(), tfdeploy.WithConcurrency(size)))
				}
				for _, wait := range calls {
					wait().ok().has(slices.Repeat([]tfdeploy.Status{tfdeploy.StatusApplied}, size)...)
				}
				equal(t, postgres.Query("select name from terraform_remote_state.states where data like '%terraform_data%' order by name"), hosts)
			})
		})
	}
}

// backendOfType gives every target a backend without settings.
type backendOfType string

func (b backendOfType) Configure(context.Context, tfdeploy.BackendQuery) (tfdeploy.BackendConfig, error) {
	return tfdeploy.BackendConfig{Type: string(b)}, nil
}

func TestAHostsBackendMustKeepTheState(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"inmem", "local", "cloud", "remote"} {
		deployer, err := tfdeploy.New(tfdeploy.WithBackend(backendOfType(kind)), tfdeploy.WithWorkDir(t.TempDir()), tfdeploy.WithRecoveryDir(t.TempDir()))
		must(t, err)
		_, err = deployer.Deploy(t.Context(), validRequest())
		wantError(t, err, tfdeploy.CodeInvalidRequest, "the host's backend", kind)
	}
}

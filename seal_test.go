package tfdeploy_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/sealed"
)

const sizedDatabase = `
variable "size" { default = "small" }
variable "password" { default = "" }
resource "terraform_data" "db" { input = [var.size, sha256(var.password)] }
output "size" { value = var.size }
`

// An approval is what travels from the machine that plans to the one that applies.
type approval struct {
	file   []byte
	key    tfdeploy.Key
	digest string
}

func (s *site) sealPlan(options ...tfdeploy.Option) approval {
	s.t.Helper()
	key, err := tfdeploy.GenerateKey()
	must(s.t, err)
	plan, err := s.deployer(options...).Plan(s.t.Context(), s.request())
	must(s.t, err)
	var file bytes.Buffer
	digest, err := plan.Seal(&file, key)
	must(s.t, errors.Join(err, plan.Close()))
	return approval{file.Bytes(), key, digest}
}

// applyApproved has other directories than the plan had, as another machine would.
func (s *site) applyApproved(a approval, options ...tfdeploy.Option) outcome {
	return s.applyApprovedTo(s.request(), a, options...)
}

func (s *site) applyApprovedTo(req tfdeploy.Request, a approval, options ...tfdeploy.Option) outcome {
	elsewhere := []tfdeploy.Option{tfdeploy.WithWorkDir(s.path("far/work")), tfdeploy.WithCacheDir(s.path("far/cache"))}
	deployer := s.deployer(append(elsewhere, options...)...)
	plan, err := deployer.Open(s.t.Context(), req, bytes.NewReader(a.file), a.key, a.digest)
	if err != nil {
		return s.outcome(plan.Result(), err)
	}
	return s.outcome(deployer.Apply(s.t.Context(), plan))
}

// deployAsRival deploys one target of sizedDatabase at another size, behind a plan's back.
func (s *site) deployAsRival(host string) {
	s.t.Helper()
	req := s.request()
	req.Targets = []tfdeploy.Target{{Host: host, Vars: map[string]string{"size": "rival"}}}
	s.outcome(s.deployer(tfdeploy.WithRecoveryDir(s.path("rival"))).Deploy(s.t.Context(), req)).ok().has(tfdeploy.StatusApplied)
}

// filteredEngine is the real engine, with what one of its commands prints passed through sed.
func (s *site) filteredEngine(commands, script string) tfdeploy.Option {
	dir := testkit.Dir(s.t, testkit.Files{"edit.sed": script, "engine.sh": `#!/bin/bash
		set -o pipefail
		case $1 in ` + commands + `) '` + s.engine.Path + `' "$@" | sed -E -f "${0%/*}/edit.sed"; exit;; esac
		exec '` + s.engine.Path + `' "$@"`})
	return tfdeploy.WithEngine(tfdeploy.Binary(dir + "/engine.sh"))
}

func TestSealedPlanIsAppliedElsewhereOnce(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase + `
			resource "terraform_data" "login" {
			  provisioner "local-exec" { command = "echo $TOKEN >> $SITE/tokens" }
			}`)
		s.hosts("a", "b")
		s.params["secret_var.password"], s.secrets["db"] = "db", "correct-horse"
		s.params["env.TOKEN"], s.secrets["token"] = "token", "first-token"
		s.params["var.size"], s.params["var.extra"] = "{host}-sized", "unused"
		approved := s.sealPlan()
		equal(t, s.state.Writes(), 0)
		equal(t, s.leftovers(), nil)
		for _, text := range []string{"correct-horse", "tfplan", "terraform_data", "shop"} {
			equal(t, bytes.Contains(approved.file, []byte(text)), false)
		}

		shown, err := tfdeploy.ReadSealed(bytes.NewReader(approved.file), approved.key)
		must(t, err)
		equal(t, shown.Digest, approved.digest)
		equal(t, shown.Expires.Sub(shown.Created).Round(time.Hour), 72*time.Hour)
		s.outcome(shown.Result, nil).has(tfdeploy.StatusPlanned, tfdeploy.StatusPlanned).warns(tfdeploy.WarningUndeclaredVariable, "extra")

		s.secrets["token"] = "rotated-token"
		s.hosts("b", "a")
		first := s.applyApproved(approved).ok().has(tfdeploy.StatusApplied, tfdeploy.StatusApplied)
		equal(t, first.Targets[0].Resources, shown.Result.Targets[1].Resources)
		equal(t, first.Outputs, map[string]string{"a.size": "a-sized", "b.size": "b-sized"})
		equal(t, first.Warnings, shown.Result.Warnings)
		equal(t, s.read("tokens"), "rotated-token\nrotated-token\n")

		writes := s.state.Writes()
		again := s.applyApproved(approved).ok().has(tfdeploy.StatusUnchanged, tfdeploy.StatusUnchanged)
		equal(t, again.Outputs, first.Outputs)
		equal(t, again.Targets[0].Add, 0)
		equal(t, s.state.Writes(), writes)

		idle := s.applyApproved(s.sealPlan()).ok().has(tfdeploy.StatusUnchanged, tfdeploy.StatusUnchanged)
		equal(t, idle.Outputs, first.Outputs)
		left, _ := os.ReadDir(s.path("far/work"))
		equal(t, len(left), 0)
	})
}

func TestSealedPlanRefusesAllButWhatWasApproved(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase)
		s.params["secret_var.password"], s.secrets["db"] = "db", "correct-horse"
		approved := s.sealPlan()
		refused := func(o outcome, code tfdeploy.Code, words string) {
			t.Helper()
			o.fails(code, words)
			equal(t, tfdeploy.Retryable(o.err), false)
			equal(t, s.state.Writes(), 0)
		}

		otherKey, err := tfdeploy.GenerateKey()
		must(t, err)
		changed := slices.Clone(approved.file)
		changed[len(changed)/2]++
		for words, bad := range map[string]approval{
			"not the approved":     {approved.file, approved.key, "sha256:" + strings.Repeat("0", 64)},
			`not the approved ""`:  {approved.file, approved.key, ""},
			"with another key":     {approved.file, otherKey, approved.digest},
			"cut short":            {approved.file[:len(approved.file)-1], approved.key, approved.digest},
			"cut short or changed": {changed, approved.key, approved.digest},
			"is not a sealed plan": {nil, approved.key, approved.digest},
		} {
			refused(s.applyApproved(bad).has(tfdeploy.StatusSkipped), tfdeploy.CodePlanMismatch, words)
		}
		refused(s.applyApproved(approval{file: approved.file}), tfdeploy.CodeInvalidRequest, "key is empty")

		otherArtifact := testkit.Archive(t, s.files(sizedDatabase+"# changed"))
		for words, change := range map[string]func(*tfdeploy.Request){
			"application":            func(r *tfdeploy.Request) { r.Application = "other" },
			"environment":            func(r *tfdeploy.Request) { r.Environment = "other" },
			"tenant":                 func(r *tfdeploy.Request) { r.Tenant = "other" },
			"version":                func(r *tfdeploy.Request) { r.Artifact.Version = "2" },
			"sha256":                 func(r *tfdeploy.Request) { r.Artifact.Source = otherArtifact },
			"var.size":               func(r *tfdeploy.Request) { r.Params.Vars = map[string]string{"size": ""} },
			"max_destroy":            func(r *tfdeploy.Request) { r.Params.MaxDestroy = 1 },
			"backend.address":        func(r *tfdeploy.Request) { r.Params.Backend["address"] += "-other" },
			`plan has target "a"`:    func(r *tfdeploy.Request) { r.Targets = []tfdeploy.Target{{Host: "b"}} },
			`request has target "b"`: func(r *tfdeploy.Request) { r.Targets = []tfdeploy.Target{{Host: "a"}, {Host: "b"}} },
			"from the plan's: var.own": func(r *tfdeploy.Request) {
				r.Targets = []tfdeploy.Target{{Host: "a", Vars: map[string]string{"own": "1"}}}
			},
		} {
			req := s.request()
			change(&req)
			refused(s.applyApprovedTo(req, approved), tfdeploy.CodePlanMismatch, words)
		}

		// An artifact that is pinned, and in the cache already, is not downloaded again.
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, otherArtifact) }))
		defer server.Close()
		pinned := s.request()
		pinned.Artifact.Source = server.URL
		pinned.Artifact.SHA256, err = s.deployer().ArtifactSHA256(t.Context(), pinned)
		must(t, err)
		refused(s.applyApprovedTo(pinned, approved, tfdeploy.WithCacheDir(s.path("cache"))), tfdeploy.CodePlanMismatch, "sha256")

		refused(s.applyApproved(approved, s.filteredEngine("version", `s/ v1\.\S+/ v1.99.0/`)), tfdeploy.CodePlanMismatch, "1.99.0")
		refused(s.applyApproved(approved, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states")))), tfdeploy.CodePlanMismatch, "another state")
		refused(s.applyApproved(approved, refusingGuard("frozen")).has(tfdeploy.StatusRefused), tfdeploy.CodeGuardRefused, "frozen")
		refused(s.applyApproved(s.sealPlan(tfdeploy.WithPlanExpiry(time.Nanosecond))), tfdeploy.CodePlanExpired, "expired at")

		s.secrets["db"] = "battery-staple"
		refused(s.applyApproved(approved).has(tfdeploy.StatusFailed), tfdeploy.CodePlanStale, "secret_var password")
		s.secrets["db"] = "correct-horse"
		s.applyApproved(approved).ok().has(tfdeploy.StatusApplied)
	})
}

func TestSealedPlanIsBoundToAnAddressFromTheEnvironment(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase)
		s.params, s.secrets["address"] = map[string]string{"env.TF_HTTP_ADDRESS": "address", "require_locking": "false"}, s.state.URL+"/a"
		approved := s.sealPlan()
		s.secrets["address"] = s.state.URL + "/other"
		s.applyApproved(approved).fails(tfdeploy.CodePlanMismatch, "another state")
		equal(t, s.state.Writes(), 0)
	})
}

func TestOneStaleTargetStopsASealedPlan(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase)
		s.hosts("a", "b")
		approved := s.sealPlan()
		s.deployAsRival("b")
		writes := s.state.Writes()
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale, "b: ", "plan again").has(tfdeploy.StatusSkipped, tfdeploy.StatusFailed)

		// Another state with the same serial, and no state at all.
		s.hosts("b")
		approved = s.sealPlan()
		s.state.SetState("b", bytes.Replace(s.state.State("b"), []byte(`"lineage":`), []byte(`"lineage":"other","was":`), 1))
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale)
		s.state.SetState("b", nil)
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale)
		equal(t, s.state.Writes(), writes)
	})
}

func TestSealedPlanFollowsASchedule(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase)
		s.hosts("a", "b", "c")
		approved := s.sealPlan()
		stages := func(before map[string]func() error) tfdeploy.Option {
			return tfdeploy.WithSchedule(func(ctx context.Context, _ tfdeploy.Request, deploy deployStage) (err error) {
				for _, host := range slices.Backward(slices.Sorted(maps.Keys(before))) {
					if err = before[host](); err == nil {
						_, err = deploy(ctx, tfdeploy.Batch{Hosts: []string{host}})
					}
					if err != nil {
						break
					}
				}
				return err
			})
		}
		proceed := func() error { return nil }
		s.applyApproved(approved, stages(map[string]func() error{"c": proceed, "b": func() error { return errors.New("red") }})).
			fails(tfdeploy.CodeGateFailed).has(tfdeploy.StatusSkipped, tfdeploy.StatusSkipped, tfdeploy.StatusApplied)

		// The retry goes on from there, until a rival makes a first deploy after every check has passed.
		s.applyApproved(approved, stages(map[string]func() error{"c": proceed, "b": proceed, "a": func() error { s.deployAsRival("a"); return nil }})).
			fails(tfdeploy.CodePlanStale, "a: ").has(tfdeploy.StatusFailed, tfdeploy.StatusApplied, tfdeploy.StatusUnchanged)
		equal(t, bytes.Contains(s.state.State("a"), []byte("small")), false)
		equal(t, len(s.state.Locks()), 0)
	})
}

func TestSealedPlanForWorkspaces(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		postgres := s.usePostgres()
		s.module(sizedDatabase + `output "here" { value = terraform.workspace }`)
		s.hosts("a", "b")
		postgres.Query("create role planner superuser login")
		s.secrets["pg"] = strings.Replace(postgres.URL, "postgres@", "planner@", 1)
		approved := s.sealPlan()
		equal(t, postgres.Workspaces(), []string{"a", "b"})
		postgres.Query("alter role planner nologin")

		postgres.Query("create database other")
		s.secrets["pg"] = strings.Replace(postgres.URL, "/postgres?", "/other?", 1)
		s.applyApproved(approved).fails(tfdeploy.CodePlanMismatch, "another state")

		s.secrets["pg"] = postgres.URL // Other credentials, for the state that was planned.
		postgres.Query("update terraform_remote_state.states set name = 'gone' where name = 'b'")
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale, `workspace "b" was deleted`).has(tfdeploy.StatusSkipped, tfdeploy.StatusFailed)
		postgres.Query("update terraform_remote_state.states set name = 'b' where name = 'gone'")
		equal(t, s.applyApproved(approved).ok().Outputs, map[string]string{"a.here": "a", "b.here": "b", "a.size": "small", "b.size": "small", "size": "small"})

		s.hosts("c")
		approved = s.sealPlan()
		s.deployAsRival("c")
		s.applyApproved(approved).fails(tfdeploy.CodePlanStale, "state has changed")
	})
}

func TestSealedPlanCarriesTheFilesThatPlanningMade(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(`
			data "archive_file" "code" {
			  for_each    = { inside = "build/code.zip", beside = "../build/code.zip" }
			  type        = "zip"
			  source_file = "main.tf"
			  output_path = each.value
			}
			resource "terraform_data" "function" {
			  for_each = data.archive_file.code
			  provisioner "local-exec" { command = "test ${filesha256(each.value.output_path)} = ${each.value.output_sha256}" }
			}`, "archive")
		delete(files, ".terraform.lock.hcl")
		s.archive(files)
		s.params["require_lock_file"] = "false"
		s.applyApproved(s.sealPlan()).ok().has(tfdeploy.StatusApplied)
		equal(t, len(s.state.Resources("a")), 2)
	})
}

func TestSealedPlanKeepsAModuleAsItWasFetched(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		repository := testkit.Dir(t, testkit.Files{"run.sh": "#!/bin/sh\necho approved >> " + s.path("ran"), "main.tf": `
			resource "terraform_data" "job" {
			  provisioner "local-exec" { command = "${path.module}/run.sh" }
			}`})
		git := func(args ...string) {
			cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
			cmd.Dir, cmd.Env = repository, []string{"HOME=" + s.dir}
			must(t, cmd.Run())
		}
		git("init")
		git("add", ".")
		git("commit", "-m", "first")

		source := "git::file://" + repository
		sources := map[string]string{"a": `"` + source + `"`}
		if s.engine.Name == "tofu" {
			sources["b"] = "var.repository"
		}
		use := func(host string) {
			s.hosts(host)
			s.params["var.repository"], s.params["require_lock_file"] = source, "false"
			s.module("variable \"repository\" {}\nmodule \"job\" { source = " + sources[host] + " }")
		}
		approvals := map[string]approval{}
		for host := range sources {
			use(host)
			approvals[host] = s.sealPlan()
		}
		must(t, os.WriteFile(repository+"/run.sh", []byte("#!/bin/sh\necho changed >> "+s.path("ran")), 0o755))
		git("commit", "-am", "second")
		for host, approved := range approvals {
			use(host)
			s.applyApproved(approved).ok().has(tfdeploy.StatusApplied)
			must(t, os.RemoveAll(repository))
			s.applyApproved(approved).ok().has(tfdeploy.StatusUnchanged)
		}
		equal(t, s.read("ran"), strings.Repeat("approved\n", len(sources)))
	})
}

func TestSealedPlanReadsAnEphemeralVariableAnew(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.engine.SkipBefore(t, "1.11")
		s.archive(s.files(`
			variable "token" { ephemeral = true }
			variable "large" {}
			variable "packed" {}
			resource "terraform_data" "login" {
			  provisioner "local-exec" { command = "echo ${var.token} ${length(var.large)} ${var.packed} > $SITE/token" }
			}`).With("terraform.tfvars", "token = \"packed\"\npacked = \"kept\""))
		s.params["secret_var.token"], s.secrets["token"] = "token", "first-token"
		s.params["var.large"] = strings.Repeat("x", 200_000)
		approved := s.sealPlan()
		s.secrets["token"] = "second-token"
		s.applyApproved(approved).ok()
		equal(t, s.read("token"), "second-token 200000 kept\n")
	})
}

func TestSealedPlanHidesACredentialThatHasRotated(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		must(t, os.WriteFile(s.path("token"), []byte("first-token"), 0o600))
		s.module(`
			output "login" { value = "ci:${file("$SITE/token")}" }
			output "name" { value = "net" }`)
		s.params["env.TOKEN"], s.secrets["token"] = "token", "first-token"
		s.params["env.OTHER"], s.secrets["other"] = "other", "not-in-the-plan"
		approved := s.sealPlan()

		identity, err := age.ParseX25519Identity(approved.key.Reveal())
		must(t, err)
		manifest, _, err := sealed.Read(bytes.NewReader(approved.file), identity, "")
		must(t, err)
		wantHidden(t, string(manifest), "not-in-the-plan")

		s.secrets["token"] = "rotated-token"
		applied := s.applyApproved(approved).ok().warns(tfdeploy.WarningOutputWithheld, "login")
		equal(t, applied.Outputs, map[string]string{"name": "net"})
	})
}

func TestSealedPlanWithAnEncryptedState(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		if s.engine.Name != "tofu" {
			t.Skip("only OpenTofu encrypts states")
		}
		s.module(sizedDatabase + `
			terraform {
			  encryption {
			    key_provider "pbkdf2" "key" {
			      passphrase = var.password
			      iterations = 200000
			    }
			    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
			    state { method = method.aes_gcm.method }
			    plan { method = method.aes_gcm.method }
			  }
			}`)
		s.params["secret_var.password"], s.secrets["passphrase"] = "passphrase", "correct-horse-battery-staple"
		first := s.sealPlan()
		s.applyApproved(first).ok().has(tfdeploy.StatusApplied)
		equal(t, bytes.Contains(s.state.State("a"), []byte("encrypted_data")), true)
		equal(t, s.applyApproved(first).ok().has(tfdeploy.StatusUnchanged).Outputs["size"], "small")
		s.deployAsRival("a")
		s.applyApproved(first).fails(tfdeploy.CodePlanStale)
	})
}

func TestAPlanInMemoryIsCheckedAgain(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(sizedDatabase)
		plan := func(options ...tfdeploy.Option) *tfdeploy.Plan {
			made, err := s.deployer(options...).Plan(t.Context(), s.request())
			must(t, err)
			return made
		}
		apply := func(made *tfdeploy.Plan, options ...tfdeploy.Option) outcome {
			return s.outcome(s.deployer(options...).Apply(t.Context(), made))
		}
		frozen := plan()
		apply(frozen, refusingGuard("frozen")).fails(tfdeploy.CodeGuardRefused, "frozen").has(tfdeploy.StatusRefused)
		must(t, frozen.Close())
		apply(plan(tfdeploy.WithPlanExpiry(time.Nanosecond))).fails(tfdeploy.CodePlanExpired)

		s.hosts("a", "b")
		stale := plan()
		s.deployAsRival("b")
		apply(stale).fails(tfdeploy.CodePlanStale).has(tfdeploy.StatusSkipped, tfdeploy.StatusFailed)
		equal(t, s.state.State("a"), nil)
		equal(t, s.leftovers(), nil)

		key, err := tfdeploy.GenerateKey()
		must(t, err)
		_, err = stale.Seal(new(bytes.Buffer), key)
		wantError(t, err, tfdeploy.CodeInvalidRequest, "applied already")
	})
}

package tfdeploy_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// wantHidden looks for each word as it is, and in base64 at every alignment.
func wantHidden(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		forms := []string{word}
		for skip := range 3 {
			whole := word[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
		}
		for _, form := range forms {
			if at := strings.Index(text, form); at >= 0 {
				t.Fatalf("%q shows as %q: %.300s", word, form, text[max(0, at-150):])
			}
		}
	}
}

// An onlooker keeps all that a site's calls tell the host.
type onlooker struct {
	site  *site
	log   bytes.Buffer
	spans *tracetest.SpanRecorder
}

func (s *site) onlooker() *onlooker {
	o := &onlooker{site: s, spans: tracetest.NewSpanRecorder()}
	s.options = append(s.options,
		tfdeploy.WithLogger(slog.New(slog.NewJSONHandler(&o.log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		tfdeploy.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(o.spans))))
	return o
}

func (o *onlooker) sawNone(of outcome, words ...string) {
	o.site.t.Helper()
	all, err := json.Marshal([]any{of.Result, o.site.events, tracetest.SpanStubsFromReadOnlySpans(o.spans.Ended())})
	must(o.site.t, err)
	wantHidden(o.site.t, fmt.Sprint(of.err, string(all), o.log.String()), words...)
}

// randomSecret is words that must never show, between characters that encodings change.
func randomSecret(random *rand.Rand) (secret string, words []string) {
	glue := []string{`"`, `\`, "\n", "\r\n", "${", "%{", "<", "&", " ", "+", "/", "é", "\t", "😀", "'", "\x1b", "%20", `\n`, "\u00a0", "  "}
	for range 2 + random.IntN(4) {
		word := fmt.Sprintf("w%010x", random.Uint64()>>24)
		secret, words = secret+word+glue[random.IntN(len(glue))], append(words, word)
	}
	return secret, words
}

const leakyModule = `
variable "s0" {}
variable "s1" {}
variable "s2" {}
variable "stage" {}
locals {
  raw   = [for s in [var.s0, var.s1, var.s2] : nonsensitive(s)] # Only redaction is left to hide them.
  once  = flatten([for s in local.raw : [s, jsonencode(s), urlencode(s), base64encode(s), format("%q", s), yamlencode(s), indent(2, s)]])
  forms = distinct(flatten([for s in local.once : [s, jsonencode({ k = s }), base64encode("user:${s}")]]))
}
resource "terraform_data" "keyed" {
  for_each = toset(var.stage == "destroy" ? [] : slice(local.once, 0, 7))
}
resource "terraform_data" "checked" {
  lifecycle {
    precondition {
      condition     = var.stage != "plan"
      error_message = "rejected ${join(" | ", local.forms)}"
    }
  }
}
resource "terraform_data" "script" {
  count = var.stage == "apply" ? 1 : 0
  provisioner "local-exec" {
    command     = "printf 'rejected %s\n' \"$FORMS\" \"$KEY\"; printf %s \"$KEY\" | base64; exit 1"
    environment = { FORMS = join(" | ", local.once) }
  }
}
check "warned" {
  assert {
    condition     = var.stage == ""
    error_message = local.raw[1]
  }
}
output "safe" { value = "nothing to hide" }
output "keys" { value = { (local.raw[2]) = 1 } }
`

func TestNoSecretLeavesACall(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		random := rand.New(rand.NewPCG(uint64(len(s.engine.Name)), 1))
		var words []string
		for _, key := range []string{"secret_var.s0", "secret_var.s1", "secret_var.s2", "env.KEY"} {
			secret, its := randomSecret(random)
			s.params[key], s.secrets[key], words = key, secret, append(words, its...)
		}
		hcl := leakyModule
		for i := range 50 {
			hcl += fmt.Sprintf("output \"form%d\" { value = local.forms[%[1]d %% length(local.forms)] }\n", i)
		}
		s.module(hcl)
		seen := s.onlooker()
		deploy := func(stage string) outcome {
			s.params["var.stage"] = stage
			got := s.deploy()
			seen.sawNone(got, words...)
			return got
		}
		deploy("plan").fails(tfdeploy.CodePlanFailed, "rejected [redacted]")
		equal(t, deploy("outputs").ok().warns(tfdeploy.WarningOutputWithheld, "keys").Outputs, map[string]string{"safe": "nothing to hide"})
		deploy("destroy").fails(tfdeploy.CodeDestroyLimit, `terraform_data.keyed["[redacted]`)
		deploy("apply").fails(tfdeploy.CodeApplyFailed, "rejected [redacted]")

		s.options = append(s.options, tfdeploy.WithGuard(tfdeploy.GuardFunc(func(ctx context.Context, review tfdeploy.Review) error {
			plan, err := review.Plan(ctx)
			return fmt.Errorf("rejected %q (%w)", plan.Variables["s0"].Value, err)
		})))
		deploy("outputs").fails(tfdeploy.CodeDestroyLimit) // the failed script's object
		s.params["max_destroy"] = "1"
		deploy("outputs").fails(tfdeploy.CodeGuardRefused, `rejected "[redacted]`)
	})
}

// The engine takes a structured value apart, and never repeats it as it was written.
func TestSecretsWithAStructure(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(echoVariable("logins", "type = map(string)") + echoVariable("pins", "type = list(number)") + `
			resource "terraform_data" "login" { for_each = toset(values(nonsensitive(var.logins))) }
			output "one" { value = nonsensitive(var.logins).alice }
			output "names" { value = keys(nonsensitive(var.logins)) }`)
		s.params["secret_var.logins"], s.secrets["logins"] = "logins", `{ bob = "quartz-violet", alice = "zebra-mango" }`
		s.params["secret_var.pins"], s.secrets["pins"] = "pins", "[\n  90210417,\n  55501234,\n]"
		seen := s.onlooker()
		got := s.deploy().ok()
		seen.sawNone(got, "quartz-violet", "zebra-mango", "90210417")
		equal(t, got.Outputs, map[string]string{"names": `["alice","bob"]`})
	})
}

type countingResolver struct {
	secretMap
	asked []string
}

func (r *countingResolver) Secret(ctx context.Context, name string) (string, error) {
	r.asked = append(r.asked, name)
	return r.secretMap.Secret(ctx, name)
}

func TestSecretsTravelOnlyInTheEnvironment(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		// This runs the real engine, after noting its arguments and which files hold a secret.
		spy := testkit.Dir(t, testkit.Files{"spy.sh": fmt.Sprintf(
			"#!/bin/sh\ncd '%s' || exit\necho \"$@\" >> arguments\ngrep -rsl top-secret work cache recovery >> holders\ncd \"$OLDPWD\" && exec '%s' \"$@\"\n",
			s.dir, s.engine.Path)})
		s.archive(s.files(`
			variable "password" {}
			output "size" { value = nonsensitive(length(var.password)) }`).With("terraform.tfvars", `password = "packed"`))
		s.hosts("a", "b")
		s.secrets["shared"], s.secrets["unused"] = "top-secret"+strings.Repeat("x", 100_000), "x"
		s.params["secret_var.password"], s.params["env.KEY"] = "shared", "shared"
		resolver := &countingResolver{secretMap: s.secrets}
		s.options = append(s.options, tfdeploy.WithSecrets(resolver), tfdeploy.WithEngine(tfdeploy.Binary(spy+"/spy.sh")))
		equal(t, s.deploy().ok().Outputs["size"], "100010")
		equal(t, resolver.asked, []string{"shared"})
		equal(t, strings.Contains(s.read("arguments"), "apply"), true)
		wantHidden(t, s.read("arguments"), "top-secret")
		equal(t, s.read("holders"), "")

		must(t, os.Remove(s.path("arguments")))
		s.secrets["shared"] += strings.Repeat("x", 100_000)
		s.params["env.OTHER"] = "absent"
		s.deploy().fails(tfdeploy.CodeSecretUnavailable, "env.OTHER", `"shared"`, "128 KiB")
		equal(t, resolver.asked, []string{"shared", "shared", "absent"})
		equal(t, s.exists("arguments"), false)
	})
}

func TestEachMissingSecretIsNamedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, testkit.Engine{})
	s.source = "unused.tgz"
	s.hosts("a", "b")
	s.params["env.SHARED"], s.params["secret_var.own"] = "shared", "key-{host}"
	deployer, err := tfdeploy.New(tfdeploy.WithSecrets(s.secrets), tfdeploy.WithWorkDir(s.path("work")), tfdeploy.WithRecoveryDir(s.path("recovery")))
	must(t, err)
	got := s.outcome(deployer.Deploy(t.Context(), s.request())).fails(tfdeploy.CodeSecretUnavailable, "env.SHARED", `secret_var.own of target "a"`, `secret_var.own of target "b"`)
	equal(t, len(got.Errors), 3)
}

func TestCredentialsFromTheHostAreHiddenToo(t *testing.T) {
	t.Setenv("TF_TOKEN_example_com", "registry-token")
	t.Setenv("ARM_CLIENT_SECRET", "client-secret")
	t.Setenv("ALL_PROXY", "http://ci:proxy-password@127.0.0.1:1")
	s := newSite(t, testkit.Tofu(t))
	s.module(`
		resource "terraform_data" "x" {
		  provisioner "local-exec" { command = "echo rejected $TF_TOKEN_example_com $ARM_CLIENT_SECRET $ALL_PROXY $STATE; exit 1" }
		}`)
	s.options = append(s.options, tfdeploy.WithInheritEnv("TF_TOKEN_example_com", "ARM_CLIENT_SECRET", "ALL_PROXY"),
		tfdeploy.WithBackend(credentialedBackend{s.path("states"), map[string]string{"STATE": "backend-credential"}}))
	seen := s.onlooker()
	seen.sawNone(s.deploy().fails(tfdeploy.CodeApplyFailed, "@127.0.0.1:1"), "registry-token", "client-secret", "proxy-password", "backend-credential")
}

func TestSpansFollowCallTargetAndPhase(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(recordEnvironment)
		s.params["var.host"] = "{host}"
		seen := s.onlooker()
		s.deploy().ok()

		spans := map[string]sdktrace.ReadOnlySpan{}
		for _, span := range seen.spans.Ended() {
			spans[span.SpanContext().SpanID().String()] = span
		}
		equal(t, len(spans), len(seen.spans.Started()))
		paths := map[string]string{}
		for id, span := range spans {
			path := ""
			for ; span != nil; span = spans[span.Parent().SpanID().String()] {
				path = "/" + strings.TrimPrefix(span.Name(), "tfdeploy.") + path
			}
			paths[path] = id
		}
		equal(t, slices.Sorted(maps.Keys(paths)), []string{
			"/deploy", "/deploy/phase.fetch", "/deploy/phase.prepare", "/deploy/target", "/deploy/target/phase.apply",
			"/deploy/target/phase.guard", "/deploy/target/phase.init", "/deploy/target/phase.outputs", "/deploy/target/phase.plan",
		})
		apply := spans[paths["/deploy/target/phase.apply"]].SpanContext()
		equal(t, s.recordedEnvironment("a")["TRACEPARENT"], fmt.Sprintf("00-%s-%s-01", apply.TraceID(), apply.SpanID()))
	})
}

func TestStateEncryptionWithASecretPassphrase(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("runs a real engine: leave out -short")
	}
	s := newSite(t, testkit.Tofu(t))
	s.module(`
		variable "passphrase" { sensitive = true }
		variable "image" { default = "v1" }
		terraform {
		  encryption {
		    key_provider "pbkdf2" "main" {
		      passphrase = var.passphrase
		      iterations = 200000
		    }
		    method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
		    state { method = method.aes_gcm.main }
		    plan { method = method.aes_gcm.main }
		  }
		}
		resource "terraform_data" "server" { triggers_replace = var.image }
		output "image" { value = var.image }`)
	s.secrets["state"], s.params["secret_var.passphrase"] = "correct horse battery staple", "state"
	s.planThenApply().ok().has(tfdeploy.StatusApplied)
	equal(t, bytes.Contains(s.state.State("a"), []byte("encrypted_data")), true)
	wantHidden(t, string(s.state.State("a")), "terraform_data")
	equal(t, s.deploy().ok().has(tfdeploy.StatusUnchanged).Outputs, map[string]string{"image": "v1"})

	s.params["var.image"] = "v2"
	s.deploy().fails(tfdeploy.CodeDestroyLimit, "terraform_data.server", "triggers_replace")
	s.secrets["state"] = "wrong horse battery staple"
	wantHidden(t, s.deploy().fails(tfdeploy.CodeInitFailed, "decrypt").err.Error(), "wrong horse")
}

func TestStateEncryptionFromTheEnvironment(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("runs a real engine: leave out -short")
	}
	s := newSite(t, testkit.Tofu(t))
	s.module(onePet+`output "workspace" { value = terraform.workspace }`, "random")
	s.options = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
	s.params = map[string]string{"workspace": "{host}", "env.TF_ENCRYPTION": "encryption"}
	s.secrets["encryption"] = `
		key_provider "pbkdf2" "main" {
		  passphrase = "correct horse battery staple"
		  iterations = 200000
		}
		method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
		state { method = method.aes_gcm.main }`
	s.dryRun().ok()
	s.deploy().ok()
	equal(t, strings.Contains(s.read("states/%/shop/prod/net/a/workspaces/a/terraform.tfstate"), "encrypted_data"), true)
	equal(t, s.deploy().ok().has(tfdeploy.StatusUnchanged).Outputs, map[string]string{"workspace": "a"})
}

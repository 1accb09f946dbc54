package tfdeploy_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// echoVariable declares a variable, with these lines in its block, and an output that repeats it.
func echoVariable(name string, lines ...string) string {
	return fmt.Sprintf("variable %q {\n%s\n}\noutput %[1]q { value = var.%[1]s }\n", name, strings.Join(lines, "\n"))
}

// planThenApply deploys in two calls, between which the engine must keep to its variables.
func (s *site) planThenApply() outcome {
	s.t.Helper()
	deployer := s.deployer()
	plan, err := deployer.Plan(s.t.Context(), s.request())
	must(s.t, err)
	return s.outcome(deployer.Apply(s.t.Context(), plan))
}

func TestVariablesOfEveryTypeAndSize(t *testing.T) {
	const text = "a \"b\" ${c} $${d} %{e} \\n {id} \r\n\tè & <x> $(id) = '"
	cases := []struct{ name, kind, value, want string }{
		{"untyped", "", `["no", "list"]`, `["no", "list"]`},
		{"text", "string", text, text},
		{"empty", "string", "", ""},
		{"with-hyphen", "string", "-x=1", "-x=1"},
		{"größe", "string", "007", "007"},
		{"number", "number", "9007199254740993", "9007199254740993"},
		{"fraction", "number", "1.10", "1.1"},
		{"flag", "bool", "true", "true"},
		{"list", "list(string)", `["a", 1]`, `["a","1"]`},
		{"set", "set(number)", "[3, 1, 3]", "[1,3]"},
		{"map", "map(string)", "{\n  role = \"{host}\"\n}", `{"role":"a"}`},
		{"json", "map(list(number))", `{"ports": [80, 443]}`, `{"ports":[80,443]}`},
		{"object", `object({ name = string, size = optional(number, 2) })`, `{name = "x"}`, `{"name":"x","size":2}`},
		{"tuple", "tuple([string, bool])", `["a", false]`, `["a",false]`},
		{"anything", "any", `{a = [1, "b", null]}`, `{"a":[1,"b",null]}`},
	}
	eachSite(t, func(t *testing.T, s *site) {
		hcl, want := "", map[string]string{}
		add := func(name, kind, value, output string) {
			if kind != "" {
				kind = "type = " + kind
			}
			hcl, s.params["var."+name], want[name] = hcl+echoVariable(name, kind), value, output
		}
		for _, c := range cases {
			add(c.name, c.kind, c.value, c.want)
			// Padding sends the same value by file instead of by environment.
			if padding := strings.Repeat(" ", 33<<10); strings.ContainsAny(c.kind, "(") || c.kind == "any" {
				add(c.name+"_long", c.kind, c.value+padding, c.want)
			} else if c.kind == "" || c.kind == "string" {
				add(c.name+"_long", c.kind, c.value+padding, c.want+padding)
			}
		}
		mebibyte := text + strings.Repeat("0123456789abcde\n", 1<<16)
		add("mebibyte", "string", mebibyte, mebibyte)
		s.module(hcl)
		s.params["var.texxt"] = "x"

		got := s.planThenApply().ok().warns(tfdeploy.WarningUndeclaredVariable, "texxt")
		for name, value := range want {
			if output, ok := got.Outputs[name]; !ok || output != value {
				t.Errorf("%s is %.100q, want %.100q", name, output, value)
			}
		}
		equal(t, len(got.Warnings), 1)
		if !maps.Equal(s.deploy().ok().has(tfdeploy.StatusUnchanged).Outputs, got.Outputs) {
			t.Error("the outputs of a deploy without changes differ")
		}
	})
}

func TestParametersWinOverPackedVariables(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := s.files(echoVariable("plain") + echoVariable("own") + echoVariable("kept") + echoVariable("tags", "type = map(string)") + `
			variable "large" {}
			variable "password" { sensitive = true }
			output "large" { value = length(var.large) }
			output "password" { value = nonsensitive(var.password == "from-the-secret") }`)
		maps.Copy(files, testkit.Files{
			"terraform.tfvars":      "\ufeffplain = <<-EOT\r\n  packed\r\nEOT\r\nkept = \"packed\"\r\npassword = \"packed\"\r\n",
			"terraform.tfvars.json": `{"own": "packed", "tags": {"packed": "yes"}}`,
			"a.auto.tfvars":         "tags = {\n  packed = \"yes\" # why\n}\n",
			"zz.auto.tfvars.json":   `{"large": "packed", "password": "packed", "plain": "packed"}`,
			"unused.tfvars":         `kept = "never read"`,
		})
		s.archive(files)
		s.secrets["db"] = "from-the-secret"
		maps.Copy(s.params, map[string]string{
			"var.plain": "given", "var.tags": `{given = "yes"}`, "var.large": strings.Repeat("x", 200_000), "secret_var.password": "db",
		})
		s.targets = []tfdeploy.Target{{Host: "a", Vars: map[string]string{"own": "{host}", "plain": "a's"}}, {Host: "b"}}

		got := s.planThenApply().ok()
		want := map[string]string{"plain": "a's", "own": "{host}", "kept": "packed", "tags": `{"given":"yes"}`, "large": "200000", "password": "true"}
		equal(t, got.Targets[0].Outputs, want)
		want["plain"], want["own"] = "given", "packed"
		equal(t, got.Targets[1].Outputs, want)
		for _, file := range []string{"terraform.tfvars;", "terraform.tfvars.json", "a.auto.tfvars", "zz.auto.tfvars.json"} {
			got.warns(tfdeploy.WarningOverriddenVariable, file)
		}

		// The cached artifact must not have lost its values.
		s.params, s.targets = s.state.Params(), []tfdeploy.Target{{Host: "c"}}
		equal(t, s.deploy().ok().Outputs["large"], "6")
	})
}

func TestVariablesThatDoNotFitAreNamed(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(echoVariable("zones", "type = list(string)"))
		s.dryRun().fails(tfdeploy.CodePlanFailed, "zones")
		s.params["var.zones"] = `{north = 1}`
		s.dryRun().fails(tfdeploy.CodePlanFailed, "zones")
		for _, value := range []string{"north, south", "north" + strings.Repeat(", south", 10_000)} {
			s.params["var.zones"] = value
			// Terraform reads variables in init already, so the code is the engine's choice.
			if err := s.dryRun().err; err == nil || tfdeploy.Retryable(err) || !strings.Contains(err.Error(), "zones") {
				t.Errorf("want a lasting error that names the variable, got %v", err)
			}
		}
	})
}

func TestEphemeralSecretReachesTheApply(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.engine.SkipBefore(t, "1.11")
		s.module(`
			variable "token" { ephemeral = true }
			resource "terraform_data" "login" {
			  provisioner "local-exec" { command = "printf %s ${var.token} > $SITE/token" }
			}`)
		s.secrets["token"], s.params["secret_var.token"] = "short-lived", "token"
		s.planThenApply().ok()
		equal(t, s.read("token"), "short-lived")
	})
}

func TestBackendSettingsStayText(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const user, password = `corp\ci "${x}" %{ if y } $${z} è`, `{ a = "b" }`
		var admitted atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			gotUser, gotPassword, _ := r.BasicAuth()
			admitted.Store(gotUser == user && gotPassword == password && r.URL.RawQuery == "a=b&c=d")
			w.WriteHeader(http.StatusNotFound)
		}))
		defer server.Close()
		s.module("")
		s.params = map[string]string{
			"backend.address": server.URL + "/s?a=b&c=d", "backend.username": user, "backend.password": password,
			"backend.retry_max": "1", "backend.skip_cert_verification": "false",
		}
		s.dryRun().fails(tfdeploy.CodeInvalidRequest, "takes no lock", "lock_address")
		s.params["require_locking"] = "false"
		s.dryRun().ok().warns(tfdeploy.WarningNoLocking, "lock_address")
		equal(t, admitted.Load(), true)

		s.params["backend.lock_address"] = server.URL
		s.dryRun().fails(tfdeploy.CodeInvalidRequest, "backend.unlock_address")

		s.params["backend.bucket"] = "x"
		s.dryRun().fails(tfdeploy.CodeInitFailed, "bucket")
	})
}

func TestBackendSettingsNest(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var asked atomic.Bool
		bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("list-type") {
				fmt.Fprint(w, "<ListBucketResult/>")
				return
			}
			asked.CompareAndSwap(false, r.URL.Path == "/states/shop/a.tfstate")
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		}))
		defer bucket.Close()
		s.backend = "s3"
		s.module("")
		s.params = map[string]string{
			"backend.bucket": "states", "backend.key": "{application}/{host}.tfstate", "backend.region": "us-east-1",
			"backend.endpoints.s3": bucket.URL, "backend.endpoints.sts": bucket.URL, "backend.forbidden_account_ids": `["1"]`,
			"backend.use_path_style": "true", "backend.skip_credentials_validation": "true", "backend.skip_requesting_account_id": "true",
			"plain_env.AWS_ACCESS_KEY_ID": "dummy", "plain_env.AWS_SECRET_ACCESS_KEY": "dummy",
			"plain_env.AWS_EC2_METADATA_DISABLED": "true", "plain_env.HTTPS_PROXY": bucket.URL, "require_locking": "false",
		}
		s.dryRun().ok().warns(tfdeploy.WarningNoLocking, "s3")
		equal(t, asked.Load(), true)
	})
}

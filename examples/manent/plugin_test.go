package manent

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

const module = `
variable "servers" { default = 1 }
variable "host" {}
variable "token" {}
resource "terraform_data" "server" {
  count = var.servers
  provisioner "local-exec" { command = "test ${var.host} != broken" }
}
output "token_length" { value = length(var.token) }
`

type token string

func (t token) Secret(context.Context, string) (string, error) { return string(t), nil }

func TestPluginOnARealEngine(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		plugin, err := New(nil,
			tfdeploy.WithEngine(tfdeploy.Binary(engine.Path)), tfdeploy.WithProviderMirror(testkit.Mirror(t)),
			tfdeploy.WithCacheDir(t.TempDir()), tfdeploy.WithRecoveryDir(t.TempDir()))
		if err != nil {
			t.Fatal(err)
		}
		request := Request{
			Application: "shop", Environment: "prod", Targets: []Target{{Host: "a", Port: 22}}, Secrets: token("first-token"),
			Params:   testkit.NewStateServer(t).Params(),
			Artifact: Artifact{Type: "terraform", Name: "net", Version: "1", LocalPath: testkit.Archive(t, engine.Module(t, "http", module))},
		}
		request.Params["var.host"], request.Params["secret_var.token"] = "{host}", "token"
		check := func(got *Result, err error) func(string, map[string]string) {
			return func(status string, outputs map[string]string) {
				t.Helper()
				want := &Result{Outputs: outputs, Targets: []TargetResult{{Host: "a", Status: status, Details: map[string]string{
					"workspace": "default", "add": "1", "change": "0", "destroy": "0", "changes": "true", "resources": "terraform_data.server[0]",
				}}}}
				if diff := cmp.Diff(want, got); err != nil || diff != "" {
					t.Fatalf("%v\n%s", err, diff)
				}
			}
		}
		check(plugin.DryRun(t.Context(), request))(StatusReady, map[string]string{})
		check(plugin.Deploy(t.Context(), request))(StatusDeployed, map[string]string{"token_length": "11"})

		request.Secrets = token("the-second-token")
		if result, err := plugin.Deploy(t.Context(), request); err != nil || result.Outputs["token_length"] != "16" {
			t.Errorf("each call must use its own resolver: %v, %v", result, err)
		}

		request.Targets = []Target{{Host: "a"}, {Host: "broken"}}
		result, err := plugin.Deploy(t.Context(), request)
		if err == nil || IsPermanent(err) || !strings.Contains(err.Error(), "a unchanged, broken failed") || result.Targets[1].Status != StatusFailed {
			t.Errorf("a failed apply must be retried, and say how far it got: %v", err)
		}

		request.Params["var.servers"] = "0"
		if _, err := plugin.Deploy(t.Context(), request); !IsPermanent(err) || !strings.Contains(err.Error(), "max_destroy") {
			t.Errorf("a refusal must be permanent: %v", err)
		}
	})
}

func TestValidate(t *testing.T) {
	plugin, err := New([]string{"infra"})
	if err != nil {
		t.Fatal(err)
	}
	if !plugin.Supports("infra") || plugin.Supports("terraform") {
		t.Error("the artifact types were not taken")
	}
	request := Request{Application: "a", Environment: "e", Artifact: Artifact{Type: "infra", Name: "n", Version: "1"}, Targets: []Target{{Host: "h"}}}
	if err := plugin.Validate(request); err != nil {
		t.Error(err)
	}
	request.Params, request.Targets = map[string]string{"timeout": "soon"}, nil
	if err := plugin.Validate(request); !IsPermanent(err) || !strings.Contains(err.Error(), "timeout") || !strings.Contains(err.Error(), "no targets") {
		t.Errorf("want both mistakes, as permanent: %v", err)
	}
}

func TestResultsKeepToTheLimits(t *testing.T) {
	long := strings.Repeat("n", MaxOutputName+1)
	result := &tfdeploy.Result{
		Targets: []tfdeploy.TargetResult{{Host: "a", Status: tfdeploy.StatusApplied}},
		Outputs: map[string]string{"zone": "shared", long: "x", "huge": strings.Repeat("v", MaxOutputValue+1)},
	}
	for i := range MaxOutputs {
		result.Outputs[fmt.Sprintf("a.o%02d", i)] = "x"
		result.Targets[0].Resources = append(result.Targets[0].Resources, tfdeploy.ResourceChange{Address: fmt.Sprint("x.r", i)})
	}
	got := convert(result)
	details := got.Targets[0].Details
	if len(got.Outputs) != MaxOutputs || got.Outputs["zone"] != "shared" || details["omitted_outputs"] != "huge, "+long+", a.o63" {
		t.Errorf("%d outputs were kept, and these omitted: %s", len(got.Outputs), details["omitted_outputs"])
	}
	if !strings.HasSuffix(details["resources"], "x.r49 and 14 more") {
		t.Errorf("resources: %s", details["resources"])
	}
}

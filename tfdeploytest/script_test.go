package tfdeploytest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

func TestEachTenantEnvironmentAndWorkspaceHasItsOwnState(t *testing.T) {
	t.Parallel()
	script := tfdeploytest.New(t, "region")
	script.Target("north").Plans(tfdeploytest.Create("box.shared", nil))
	script.TenantTarget("globex", "north").Plans(tfdeploytest.Create(`module.m["a.b"].box.own["k"]`, nil))
	req := tfdeploytest.Request("north")
	req.Params.Vars = map[string]string{"region": "{host}"}
	for _, change := range []func(){
		func() {}, func() {}, func() { req.Tenant = "acme" }, func() { req.Environment = "prod" },
		func() { req.Params.Workspace, req.Params.ClaimState = "blue", true }, func() { req.Tenant = "globex" },
	} {
		change()
		result, err := script.Deployer().Deploy(t.Context(), req)
		if err != nil || len(result.Warnings) > 0 {
			t.Fatal(err, result.Warnings)
		}
	}
	var got []string
	for _, a := range script.Applied() {
		got = append(got, fmt.Sprintf("%s/%s/%s %s %s", a.Tenant, a.Environment, a.Workspace, a.Vars["region"], a.Done[0]))
	}
	if want := []string{
		"/test/default north create box.shared", "acme/test/default north create box.shared", "acme/prod/default north create box.shared",
		"acme/prod/blue north create box.shared", `globex/prod/blue north create module.m["a.b"].box.own["k"]`,
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestProtectSeesKeptObjectsAndExportsSeeOutputs(t *testing.T) {
	t.Parallel()
	script := tfdeploytest.New(t)
	north := script.Target("north").Outputs(values{"vpc": "vpc-7"}).Plans(tfdeploytest.Keep("db.main", nil), tfdeploytest.Delete("box.old", nil))
	req := tfdeploytest.Request("north")
	req.Params, req.Exports = tfdeploy.Params{MaxDestroy: 1, Protect: []string{"db.main"}}, map[string]tfdeploy.Export{"network": {From: "deploy.vpc"}}
	result, err := script.Deployer().Deploy(t.Context(), req)
	if err != nil || result.Exports["network"].Value != "vpc-7" {
		t.Fatal(err, result.Exports)
	}
	north.Plans(tfdeploytest.Replace("db.main", nil, nil))
	if _, err := script.Deployer().Deploy(t.Context(), req); !errors.Is(err, tfdeploy.CodeProtected) {
		t.Error(err)
	}
}

func TestAnOutageIsTransient(t *testing.T) {
	t.Parallel()
	script := tfdeploytest.New(t)
	script.Target("north").Outage(4)
	_, err := script.Deployer().DryRun(t.Context(), tfdeploytest.Request("north"))
	if !errors.Is(err, tfdeploy.CodePlanFailed) || !tfdeploy.Retryable(err) {
		t.Fatal(err)
	}
	_, err = script.Deployer().DryRun(t.Context(), tfdeploytest.Request("north"))
	must(t, err)
}

// complaints is a test that only notes its errors.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestAHostWithoutATargetFailsTheTest(t *testing.T) {
	t.Parallel()
	noted := &complaints{TB: t}
	_, err := tfdeploytest.New(noted).Deployer().Deploy(t.Context(), tfdeploytest.Request("nroth"))
	if err == nil || !strings.Contains(noted.text, `no target "nroth"`) {
		t.Errorf("got %v, and the complaint %q", err, noted.text)
	}
}

package tfdeploy_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func validRequest() tfdeploy.Request {
	return tfdeploy.Request{
		Application: "shop", Environment: "prod",
		Artifact: tfdeploy.Artifact{Name: "net", Version: "1.0.0", Source: "absent.tgz"},
		Targets:  []tfdeploy.Target{{Host: "east", Labels: map[string]string{"zone": "a"}}},
	}
}

func TestValidateParams(t *testing.T) {
	t.Parallel()
	type flat = map[string]string
	deployer, err := tfdeploy.New()
	must(t, err)
	for name, test := range map[string]struct {
		params  flat
		mistake string
	}{
		"own workspaces":          {params: flat{"workspace": "_{host}"}},
		"own keys":                {params: flat{"backend.key": "{labels.zone}.tfstate"}},
		"own databases":           {params: flat{"env.PG_CONN_STR": "pg-{host}"}},
		"own addresses":           {params: flat{"plain_env.TF_HTTP_ADDRESS": "http://states/{host}"}},
		"an object setting":       {params: flat{"workspace": "{host}", "backend.assume_role": `{role_arn = "x"}`}},
		"braces in a variable":    {params: flat{"workspace": "{host}", "var.route": "/users/{id}"}},
		"credentials are allowed": {params: flat{"workspace": "{host}", "env.TF_TOKEN_git_example": "s", "env.TF_ENCRYPTION": "s"}},
		"a state from a variable": {params: flat{"var.cell": "{host}"}},
		"a token with a port":     {params: flat{"workspace": "{host}", "env.TF_TOKEN_mirror.example:8443": "s"}},

		"no tenant":             {flat{"workspace": "{tenant}{host}"}, "has no tenant"},
		"nearly a placeholder":  {flat{"workspace": "{host}", "var.name": "web-{hots}"}, "{hots} is no placeholder, but {host} is"},
		"one state":             {flat{"backend.bucket": "b", "backend.key": "k"}, `"east" and "west" would share`},
		"default by name":       {flat{"backend.address": "http://states/one", "workspace": "default"}, "would share"},
		"only credentials vary": {flat{"backend.address": "http://states/one", "backend.password": "{host}", "env.AWS_ACCESS_KEY_ID": "{host}", "var.x": "{host}"}, "would share"},
		"only a URL's user":     {flat{"backend.conn_str": "postgres://{host}:pw@db/states", "backend.schema_name": "s", "backend.table_name": "t"}, "would share"},
		"unknown placeholder":   {flat{"backend.key": "{hots}"}, "backend.key: unknown placeholder {hots}"},
		"missing label":         {flat{"workspace": "{host}", "var.x": "{labels.rack}"}, `target "west" has no label "rack"`},
		"workspace as a flag":   {flat{"workspace": "-{host}"}, `workspace "-east"`},
		"long workspace":        {flat{"workspace": strings.Repeat("w", 87) + "{host}"}, "at most 90"},
		"plain and secret":      {flat{"var.x": "1", "secret_var.x": "s"}, "var.x and secret_var.x"},
		"target's and secret":   {flat{"secret_var.own": "s"}, "var.own and secret_var.own"},
		"both kinds of env":     {flat{"env.X": "s", "plain_env.X": "1"}, "plain_env.X and env.X"},
		"reserved":              {flat{"plain_env.TF_CLI_ARGS_plan": "-destroy"}, `"plain_env.TF_CLI_ARGS_plan" is reserved`},
		"smuggled name":         {flat{"plain_env.A=B": "1"}, "does not name an environment variable"},
		"too long for Linux":    {flat{"plain_env.X": strings.Repeat("x", 128<<10)}, "plain_env.X is too long"},
		"no variable's name":    {flat{"var.": "1"}, "does not name a variable"},
		"no secret's name":      {flat{"env.X": ""}, "env.X must name a secret"},
		"whole and part":        {flat{"backend.endpoints": "{}", "backend.endpoints.s3": "x"}, "conflict"},
		"module outside":        {flat{"module_dir": "../up"}, "module_dir"},
		"pattern without comma": {flat{"protect": "a.b c.d"}, "can match no address"},
	} {
		t.Run(name, func(t *testing.T) {
			request := validRequest()
			request.Targets = append(request.Targets, tfdeploy.Target{Host: "west", Labels: flat{"zone": "b"}, Vars: flat{"own": "1"}})
			var err error
			request.Params, err = tfdeploy.ParseParams(test.params)
			must(t, err)
			if err := deployer.Validate(request); test.mistake == "" {
				must(t, err)
			} else {
				wantError(t, err, tfdeploy.CodeInvalidRequest, test.mistake)
			}
		})
	}
}

type forbiddenEngine struct{ t *testing.T }

func (e forbiddenEngine) Find(context.Context, tfdeploy.EngineQuery) (string, error) {
	e.t.Error("the engine was asked for")
	return "", errors.New("forbidden")
}

func TestEveryMistakeIsOneErrorBeforeAnyEngine(t *testing.T) {
	t.Parallel()
	deployer, err := tfdeploy.New(tfdeploy.WithEngine(forbiddenEngine{t}))
	must(t, err)
	result, err := deployer.Deploy(t.Context(), tfdeploy.Request{
		Artifact: tfdeploy.Artifact{Type: "helm", Source: "s3://bucket/key.tgz", SHA256: "abc"},
		Targets:  []tfdeploy.Target{{Host: "a"}, {Host: "a"}, {Host: "b\x1b[2J"}},
		Params:   tfdeploy.Params{MaxDestroy: -1, Parallelism: 300, Timeout: -1},
		Exports:  map[string]tfdeploy.Export{"e": {From: "zone", Format: "list", Pattern: "("}},
	})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "application is missing", "environment is missing", "name is missing", "version is missing",
		`"helm"`, "s3", "sha256", `"a" is listed twice`, "cannot be printed", "max_destroy", "parallelism", "timeout",
		"deploy.NAME", `format "list"`, "missing closing )")
	equal(t, len(result.Errors), 1)
	equal(t, len(result.Targets), 2)
	equal(t, tfdeploy.Retryable(err), false)

	wantError(t, deployer.Validate(tfdeploy.Request{}), tfdeploy.CodeInvalidRequest, "no targets", "source is missing")
}

func TestEveryBadOptionIsNamed(t *testing.T) {
	t.Parallel()
	_, err := tfdeploy.New(nil, tfdeploy.WithEngine(nil), tfdeploy.WithGuard(nil), tfdeploy.WithConcurrency(0), tfdeploy.WithGracePeriod(0),
		tfdeploy.WithInheritEnv("HOME"), tfdeploy.WithProviderMirror("http://plain.example"), tfdeploy.WithWorkDir(""))
	wantError(t, err, tfdeploy.CodeInvalidRequest, "8 mistakes", "engine", "guard", "concurrency", "grace", `"HOME" is reserved`, "mirror", "work")
}

func TestWithoutAHomeTheRecoveryDirectoryMustBeSet(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_STATE_HOME", "")
	deployer, err := tfdeploy.New(tfdeploy.WithEngine(forbiddenEngine{t}))
	must(t, err)
	must(t, deployer.Validate(validRequest()))
	_, err = deployer.Deploy(t.Context(), validRequest())
	wantError(t, err, tfdeploy.CodeInvalidRequest, "recovery_dir")
}

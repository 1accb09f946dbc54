package tfdeploy_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
)

func TestParseParams(t *testing.T) {
	t.Parallel()
	params, err := tfdeploy.ParseParams(map[string]string{
		"workspace": "{host}", "backend.endpoints.s3": "url", "var.a": "1.10", "secret_var.b": "s1", "env.C": "s2", "plain_env.D": "",
		"max_destroy": "007", "module_dir": "envs/prod", "parallelism": "256", "timeout": "90s", "lock_timeout": "0s",
		"require_lock_file": "false", "protect": ` a.b["x, y"] , module.db,`, "allow_destroy": "*",
	})
	must(t, err)
	equal(t, params, tfdeploy.Params{
		Workspace: "{host}", Backend: map[string]string{"endpoints.s3": "url"}, Vars: map[string]string{"a": "1.10"},
		SecretVars: map[string]string{"b": "s1"}, SecretEnv: map[string]string{"C": "s2"}, PlainEnv: map[string]string{"D": ""},
		MaxDestroy: 7, ModuleDir: "envs/prod", Parallelism: 256, Timeout: 90 * time.Second, LockTimeout: new(time.Duration),
		AllowMissingLockFile: true, Protect: []string{`a.b["x, y"]`, "module.db"}, AllowDestroy: []string{"*"},
	})

	request := validRequest()
	request.Params, request.Exports = params, map[string]tfdeploy.Export{"e": {From: "deploy.x"}}
	stored, err := json.Marshal(request)
	must(t, err)
	var restored tfdeploy.Request
	must(t, json.Unmarshal(stored, &restored))
	equal(t, restored, request)
}

func TestParseParamsNamesEveryMistake(t *testing.T) {
	t.Parallel()
	params, err := tfdeploy.ParseParams(map[string]string{
		"max_destroi": "1", "vars.size": "x", "var": "x", "parallelism": "0", "timeout": "60", "lock_timeout": "-1s",
		"max_destroy": "-1", "require_lock_file": "no", "var.fine": "kept",
	})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "8 mistakes", `nearest known one is "max_destroy"`, `"var.size"`, `"var.NAME"`,
		`parallelism is "0"`, `timeout is "60"`, `lock_timeout is "-1s"`, `max_destroy is "-1"`, `require_lock_file is "no"`)
	equal(t, params.Vars, map[string]string{"fine": "kept"})
}

func TestMergeParams(t *testing.T) {
	t.Parallel()
	environment := map[string]string{"var.size": "large", "secret_var.token": "t", "env.KEY": "k", "backend.endpoints.s3": "url"}
	for _, test := range []struct {
		key, value string
		allowed    []string
		refusal    string
	}{
		{key: "var.ttl", value: "1"},
		{key: "var.size", value: "large"},
		{key: "var.size", value: "small", refusal: `environment sets "var.size"`},
		{key: "var.token", value: "mine", refusal: `environment sets "secret_var.token"`},
		{key: "max_destroy", value: "9", refusal: "may not set"},
		{key: "max_destroy", value: "9", allowed: []string{"max_destroy"}},
		{key: "var.ttl", value: "1", allowed: []string{}, refusal: "may not set"},
		{key: "plain_env.KEY", value: "x", allowed: []string{"*"}, refusal: `environment sets "env.KEY"`},
		{key: "backend.endpoints", value: "{}", allowed: []string{"*"}, refusal: `environment sets "backend.endpoints.s3"`},
	} {
		merged, err := tfdeploy.MergeParams(environment, map[string]string{test.key: test.value}, test.allowed)
		if test.refusal == "" {
			must(t, err)
			equal(t, merged[test.key], test.value)
		} else {
			wantError(t, err, tfdeploy.CodeInvalidRequest, test.key, test.refusal)
			equal(t, merged, environment)
		}
	}
	equal(t, len(environment), 4)
}

// Whatever a parameter is, it gets a verdict that is safe to print.
func FuzzParams(f *testing.F) {
	for _, key := range []string{"workspace", "backend.a.b", "var.x", "env.A", "protect", "timeout", "module_dir", "\x1b"} {
		f.Add(key, "{host}/{labels.zone}${x}{\x1b")
	}
	deployer, err := tfdeploy.New(tfdeploy.WithRecoveryDir(f.TempDir()))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		request := validRequest()
		var err error
		if request.Params, err = tfdeploy.ParseParams(map[string]string{key: value}); err == nil {
			err = deployer.Validate(request)
		}
		if err != nil {
			wantError(t, err, tfdeploy.CodeInvalidRequest)
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Fatalf("a control character is in %q", err)
			}
		}
	})
}

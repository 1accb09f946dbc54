package tfdeploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestGoValuesGoInAndComeOut(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		type values struct {
			Text    string            `json:"text"`
			Untyped string            `json:"untyped"`
			Count   int64             `json:"n"`
			Tags    map[string]string `json:"tags"`
		}
		const tricky = `"a"=${b} %{c} $${d} \n` + "\n<é>"
		s.module(echoVariable("text", "type = string") + echoVariable("untyped") + echoVariable("wrapped", "default = null") +
			echoVariable("n", "type = number") + echoVariable("tags", "type = map(string)"))
		req, sent := s.request(), values{tricky, "007", 1<<53 + 1, map[string]string{tricky: "on {host}"}}
		var err error
		req.Params.Values, err = tfdeploy.ValuesOf(sent)
		must(t, err)
		req.Targets[0].Values = map[string]json.RawMessage{"wrapped": []byte("{\"a\":\n 1}")}
		result := s.outcome(s.deployer().Deploy(t.Context(), req)).ok()

		var got values
		must(t, result.Targets[0].Decode(&got))
		sent.Tags[tricky] = "on a"
		equal(t, got, sent)
		equal(t, result.Outputs["wrapped"], `{"a":1}`)
	})
}

func TestASensitiveOutputIsGivenOnRequestAndNeverPrinted(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module("output \"password\" {\n value = \"hunter2-hunter2\"\n sensitive = true\n}")
		result := s.operate(tfdeploy.Operation{}, tfdeploy.WithSensitiveOutputs()).ok().has(tfdeploy.StatusApplied)
		var secret struct {
			Password tfdeploy.Sensitive `json:"password"`
		}
		must(t, result.Targets[0].Decode(&secret))
		equal(t, secret.Password.Reveal(), "hunter2-hunter2")
		encoded, err := json.Marshal([]any{secret, result.Result, s.events})
		must(t, err)
		wantHidden(t, fmt.Sprintf("%s %v %+v %#[3]v", encoded, secret, result.Targets), "hunter2-hunter2")
		equal(t, s.readOutputs(tfdeploy.Operation{}).ok().Targets[0].Sensitive, nil)
	})
}

func TestDecodeNamesEveryOutputThatDoesNotFit(t *testing.T) {
	target := tfdeploy.TargetResult{Host: "a", Outputs: map[string]string{"port": "http"}, Withheld: []string{"key"}}
	var into struct {
		Port     int     `json:"port"`
		Key      string  `json:"key"`
		URL      string  `json:"url"`
		Optional *string `json:"optional"`
	}
	message := fmt.Sprint(target.Decode(&into))
	for word, want := range map[string]bool{"does not fit int": true, "is withheld": true, `"url"`: true, "optional": false} {
		if strings.Contains(message, word) != want {
			t.Errorf("has %q is not %t: %s", word, want, message)
		}
	}
}

func TestDecodeKeepsRawJSON(t *testing.T) {
	var into struct {
		Tags json.RawMessage `json:"tags"`
	}
	must(t, tfdeploy.TargetResult{Outputs: map[string]string{"tags": `{"a":1}`}}.Decode(&into))
	equal(t, string(into.Tags), `{"a":1}`)
}

func TestVarFiles(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.archive(s.files(echoVariable("a")+echoVariable("b")+echoVariable("c")+echoVariable("d")).
			With("z.auto.tfvars", "a = \"auto\"\nb = \"auto\"").
			With("shared.tfvars.json", `{"b": "shared", "c": "shared"}`).
			With("envs/prod.tfvars", "\ufeffc = \"prod\"\r\nd = \"prod\"\r\n"))
		s.params["var_files"], s.params["var.d"] = "shared.tfvars.json, envs/{environment}.tfvars", "parameter"
		equal(t, s.applyApproved(s.sealPlan()).ok().Outputs, map[string]string{"a": "auto", "b": "shared", "c": "prod", "d": "parameter"})

		s.params["var_files"] = "shared.tfvars.json, envs/test.tfvars"
		s.dryRun().fails(tfdeploy.CodeInvalidRequest, "envs/test.tfvars")
	})
}

func TestVarFilesStayInTheArtifact(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(echoVariable("a"))
		must(t, os.WriteFile(s.path("outside.tfvars"), []byte(`a = "outside"`), 0o600))
		s.params["var_files"] = strings.Repeat("../", 14) + s.path("outside.tfvars")[1:]
		s.dryRun().fails(tfdeploy.CodeInvalidRequest, "no file of the artifact")
	})
}

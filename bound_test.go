package tfdeploy

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/manifest"
	"github.com/manent-deployer/tfdeploy/internal/plan"
)

// unbound are the fields that may differ between a sealed plan and its apply, and why.
var unbound = map[string]string{
	"Request.Exports":           "they only pick from the outputs",
	"Request.Operation":         "the plan carries its own, and refuses another",
	"Artifact.FS":               "the sha256 stands for the bytes, wherever they are",
	"Artifact.Type":             "it only decides whether the request is accepted",
	"Artifact.Source":           "the sha256 stands for the bytes, wherever they are",
	"Target.Labels":             "what they fill in is bound",
	"Target.Remote":             "it can only refuse a state, whose identity is bound",
	"Target.Modules":            "the plan holds its own modules",
	"Target.ProtectedElsewhere": "it tells of states that the plan does not touch",
	"Params.Verbatim":           "the values are bound as they were expanded",
	"Params.ClaimState":         "the plan's own answer is used",
	"Params.AllowUnlocked":      "it only decides whether a plan may be made",
}

func TestEveryFieldOfARequestIsBoundBySealingOrSaysWhyNot(t *testing.T) {
	planned := Request{Application: "shop", Environment: "prod", Artifact: Artifact{Name: "net", Version: "1", Source: "net.tgz"}, Targets: []Target{{Host: "a"}}}
	s := defaultSettings()
	valid, err := s.validate(planned)
	if err != nil {
		t.Fatal(err)
	}
	sealed := manifest.Manifest{
		Application: "shop", Environment: "prod", Name: "net", Version: "1", SHA256: "another",
		Targets: []manifest.Target{{Dir: "0", Params: plan.Digests(valid.Targets[0].Bound)}},
	}
	sealed.Targets[0].Summary.Host = "a"
	if _, _, err := sealed.Bind(valid); err != nil {
		t.Fatal(err)
	}

	for _, part := range []func(*Request) any{
		func(r *Request) any { return r }, func(r *Request) any { return &r.Artifact },
		func(r *Request) any { return &r.Targets[0] }, func(r *Request) any { return &r.Params },
	} {
		kind := reflect.TypeOf(part(&planned)).Elem()
		for field := range kind.Fields() {
			name := kind.Name() + "." + field.Name
			if unbound[name] != "" || name == "Request.Artifact" || name == "Request.Params" {
				continue
			}
			asked := planned.clone()
			if !setToSomething(reflect.ValueOf(part(&asked)).Elem().FieldByIndex(field.Index).Addr().Interface()) {
				t.Errorf("%s has a type that this test cannot set", name)
			} else if valid, err := s.validate(asked); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if _, _, err := sealed.Bind(valid); err == nil {
				t.Errorf("%s may differ from a sealed plan's: bind it, or list it in unbound", name)
			}
		}
	}
}

func setToSomething(field any) bool {
	const text = "abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789" // also a sha256
	switch field := field.(type) {
	case *string:
		*field = text
	case *bool:
		*field = true
	case *int:
		*field = 7
	case *time.Duration:
		*field = 7 * time.Minute
	case **time.Duration:
		*field = new(7 * time.Minute)
	case *[]string:
		*field = []string{"module.db"}
	case *map[string]string:
		*field = map[string]string{"name": text}
	case *map[string]json.RawMessage:
		*field = map[string]json.RawMessage{"name": []byte("[7]")}
	case *[]Target:
		*field = append(*field, Target{Host: "b", Vars: map[string]string{"host": "b"}})
	default:
		return false
	}
	return true
}

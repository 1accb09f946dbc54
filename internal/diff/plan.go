// Package diff reads from a plan's JSON what changes inside each object: the
// attributes' names, or their old and new values without any secret.
package diff

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
)

// A plan is the part of `show -json` that is needed here. Values stay JSON until
// they are asked for, since most objects of a plan do not change.
type plan struct {
	FormatVersion string            `json:"format_version"`
	Resources     []resource        `json:"resource_changes"`
	Drift         []resource        `json:"resource_drift"`
	Outputs       map[string]change `json:"output_changes"`
	Variables     map[string]struct {
		Value json.RawMessage `json:"value"`
	} `json:"variables"`
	PriorState struct {
		Values struct {
			Root storedModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration struct {
		Root moduleCode `json:"root_module"`
	} `json:"configuration"`
}

type resource struct {
	Address  string `json:"address"`
	Previous string `json:"previous_address"`
	Mode     string `json:"mode"`
	Type     string `json:"type"`
	Name     string `json:"name"`
	Deposed  string `json:"deposed"`
	Reason   string `json:"action_reason"`
	Change   change `json:"change"`
}

type change struct {
	Actions         tfjson.Actions      `json:"actions"`
	Before          json.RawMessage     `json:"before"`
	After           json.RawMessage     `json:"after"`
	AfterUnknown    json.RawMessage     `json:"after_unknown"`
	BeforeSensitive json.RawMessage     `json:"before_sensitive"`
	AfterSensitive  json.RawMessage     `json:"after_sensitive"`
	ReplacePaths    [][]json.RawMessage `json:"replace_paths"`
	Importing       *struct{}           `json:"importing"`
}

type storedModule struct {
	Resources []struct {
		Values    json.RawMessage `json:"values"`
		Sensitive json.RawMessage `json:"sensitive_values"`
	} `json:"resources"`
	Children []storedModule `json:"child_modules"`
}

type moduleCode struct {
	Variables map[string]struct {
		Sensitive bool `json:"sensitive"`
	} `json:"variables"`
	Resources []struct {
		Address     string                `json:"address"`
		Expressions map[string]expression `json:"expressions"`
	} `json:"resources"`
	Calls map[string]struct {
		Module moduleCode `json:"module"`
	} `json:"module_calls"`
}

// An expression is what the module writes for an attribute or a block.
type expression struct{ refers bool }

func (e *expression) UnmarshalJSON(text []byte) error {
	e.refers = bytes.Contains(text, []byte(`"references"`))
	return nil
}

func readPlan(planJSON io.Reader) (*plan, error) {
	p := new(plan)
	if json.NewDecoder(planJSON).Decode(p) != nil {
		return nil, errors.New("the engine's JSON form of the plan is cut short or damaged") // The cause might quote it.
	}
	if !strings.HasPrefix(p.FormatVersion, "1.") {
		return nil, fmt.Errorf("the engine's JSON form of the plan has the unknown version %q", p.FormatVersion)
	}
	return p, nil
}

// values reads both sides of the change.
func (c change) values() pair {
	p := pair{parse(c.Before, c.BeforeSensitive, nil), parse(c.After, c.AfterSensitive, c.AfterUnknown)}
	for _, path := range c.ReplacePaths {
		p.force(path)
	}
	return p
}

// replaces also covers a replacement that forgets the old object.
func (c change) replaces() bool { return len(c.Actions) > 1 }

// code has the expressions of each resource, by its address without instance keys.
type code map[string]map[string]expression

func (c code) add(prefix string, m moduleCode) code {
	for _, r := range m.Resources {
		c[prefix+r.Address] = r.Expressions
	}
	for name, call := range m.Calls {
		c.add(prefix+"module."+name+".", call.Module)
	}
	return c
}

func (c code) of(address string) map[string]expression {
	steps, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos) // The engine wrote it.
	var names []string
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return c[strings.Join(names, ".")]
}

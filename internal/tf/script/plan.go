package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsimple"

	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// A plan is the content of a plan file.
type plan struct {
	Base    state
	Changes []Change
	Outputs map[string]Output
	Vars    map[string]string
}

func (r *run) plan() error {
	switch {
	case r.scripted.Outages > 0:
		r.scripted.Outages--
		r.fail(diagnostic{Summary: "Error loading the state", Detail: "dial tcp: connect: connection refused"})
		return nil
	case r.flags["-lock"] != "false" && !r.lockIsFree():
		return nil
	case r.scripted.PlanError != "":
		r.fail(diagnostic{Summary: r.scripted.PlanError})
		return nil
	}
	outputs, err := r.literalOutputs()
	if err != nil {
		return err
	}
	maps.Copy(outputs, r.scripted.Outputs)
	p := plan{Base: r.current(), Outputs: outputs, Vars: map[string]string{}}
	for entry, value := range r.env {
		if name, ok := strings.CutPrefix(entry, "TF_VAR_"); ok {
			p.Vars[name] = value
		}
	}
	for _, change := range p.Base.pending(r.scripted.Changes) {
		if change.Action != Keep {
			p.Changes = append(p.Changes, change)
		}
	}

	r.announce(p.Changes)
	r.tell(message{Type: "change_summary", Changes: summaryOf(p.Changes)})
	changed := map[string]outputMessage{}
	for name, action := range p.outputActions() {
		changed[name] = outputMessage{Action: action}
	}
	if r.tell(message{Type: "outputs", Outputs: changed}); len(p.Changes)+len(changed) > 0 {
		r.exitCode = 2
	}
	return writeJSON(r.path(r.flags["-out"]), p)
}

func (r *run) announce(changes []Change) {
	for _, change := range changes {
		r.tell(message{Type: "planned_change", Change: hookOf(change.Address, change.Action)})
	}
}

// literalOutputs reads the outputs that were added to the module for this run.
func (r *run) literalOutputs() (map[string]Output, error) {
	outputs := map[string]Output{}
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "_output.tf") {
			continue
		}
		var file struct {
			Outputs []struct {
				Name  string `hcl:"name,label"`
				Value string `hcl:"value"`
			} `hcl:"output,block"`
		}
		text, err := os.ReadFile(filepath.Join(r.dir, entry.Name()))
		if err = errors.Join(err, hclsimple.Decode("output.hcl", text, nil, &file)); err != nil {
			return nil, err
		}
		for _, output := range file.Outputs {
			value, _ := json.Marshal(output.Value)
			outputs[output.Name] = Output{Value: value}
		}
	}
	return outputs, err
}

// outputActions leaves out the outputs that stay as they are.
func (p plan) outputActions() map[string]string {
	actions := map[string]string{}
	for name := range p.Base.Outputs {
		actions[name] = Delete
	}
	for name, after := range p.Outputs {
		if before, ok := p.Base.Outputs[name]; !ok {
			actions[name] = Create
		} else if actions[name] = Update; bytes.Equal(before.Value, after.Value) && before.Sensitive == after.Sensitive {
			delete(actions, name)
		}
	}
	return actions
}

// steps are what the engine does to make the change.
func (c Change) steps() []string {
	if c.Action == Replace {
		return []string{Delete, Create}
	}
	return []string{c.Action}
}

func summaryOf(changes []Change) *tf.Summary {
	count := map[string]int{}
	for _, change := range changes {
		for _, step := range change.steps() {
			count[step]++
		}
	}
	return &tf.Summary{Add: count[Create], Change: count[Update], Remove: count[Delete]}
}

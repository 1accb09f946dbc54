package tfdeploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/placeholder"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

// An expansion fills in one target's placeholders, and notes the mistakes in them.
type expansion struct {
	*mistakes
	req    Request
	target Target
	// fixed has the variables without a placeholder, so that all targets share one scan of a large value.
	fixed map[string]string
}

func (e expansion) expand(key, text string, how func(string, placeholder.Lookup) (string, error)) (_ string, ok bool) {
	if slices.Contains(e.req.Params.Verbatim, key) {
		return text, true
	}
	text, err := how(text, placeholder.Values{
		Host: e.target.Host, Labels: e.target.Labels, Application: e.req.Application,
		Artifact: e.req.Artifact.Name, Environment: e.req.Environment, Tenant: e.req.Tenant,
	}.Lookup)
	if family, _, _ := strings.Cut(key, "."); err != nil && (family == "env" || family == "secret_var") {
		// What stands here may be a value that was pasted in.
		e.Add("%s has a placeholder that is unknown, or a label that target %q lacks", key, e.target.Host)
	} else if err != nil {
		e.Add("%s: %v", key, err)
	}
	return text, err == nil
}

// asFreeText leaves an unknown name in braces as it is, unless that is nearly a placeholder.
func asFreeText(text string, lookup placeholder.Lookup) (string, error) {
	if typed, meant, found := placeholder.NearMiss(text); found {
		return text, fmt.Errorf("%s is no placeholder, but %s is; fix it, or if it is meant as text, set the variable in the targets' vars", typed, meant)
	}
	return placeholder.ExpandKnown(text, lookup)
}

// params returns the target's parameters, with its own variables added. It reports
// false if something that may be a part of the state's address could not be filled.
func (e expansion) params(usesBackendParams bool) (p Params, addressed bool) {
	p = e.req.Params
	p.Workspace, addressed = e.expand("workspace", cmp.Or(p.Workspace, defaultWorkspace), placeholder.ExpandAddress)
	if addressed && !workspaceName.MatchString(p.Workspace) {
		e.Add("workspace %q must be at most 90 letters, digits, dots, hyphens and underscores, and start with neither a dot nor a hyphen", p.Workspace)
	}
	families := p.families()
	for _, prefix := range slices.Sorted(maps.Keys(families)) {
		how := placeholder.Expand
		if prefix == "backend" && usesBackendParams {
			how = placeholder.ExpandAddress
		}
		written := *families[prefix]
		*families[prefix] = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(written)) {
			if prefix != "var" {
				text, ok := e.expand(prefix+"."+name, written[name], how)
				(*families[prefix])[name], addressed = text, addressed && ok
			} else if !e.hasOwn(name) {
				p.Vars[name] = e.variable(name, func(expand func(string) string) string { return expand(written[name]) })
			}
		}
	}
	maps.Copy(p.Vars, e.target.Vars)
	p.VarFiles = slices.Clone(p.VarFiles)
	for i, file := range p.VarFiles {
		p.VarFiles[i], _ = e.expand("var_files", file, placeholder.ExpandAddress)
		if filepath.IsAbs(file) {
			e.Add("var_files has %s, but its paths must start at the root module", file)
		}
	}
	return p, addressed
}

// variable returns the text of a variable, which write makes by expanding its parts.
func (e expansion) variable(name string, write func(expand func(string) string) string) string {
	if text, ok := e.fixed[name]; ok && !e.hasOwn(name) {
		return text
	}
	varies := false
	text := write(func(part string) string {
		expanded, _ := e.expand("var."+name, part, func(text string, lookup placeholder.Lookup) (string, error) {
			return asFreeText(text, func(name string) (string, bool, error) {
				value, known, err := lookup(name)
				varies = varies || known
				return value, known, err
			})
		})
		return expanded
	})
	if !varies && !e.hasOwn(name) {
		e.fixed[name] = text
	}
	return text
}

func (e expansion) hasOwn(variable string) bool {
	_, text := e.target.Vars[variable]
	_, typed := e.target.Values[variable]
	return text || typed
}

// addValues adds the typed variables to vars, as HCL, and returns their names.
func (e expansion) addValues(vars map[string]string) (typed []string) {
	values := map[string]json.RawMessage{}
	maps.Copy(values, e.req.Params.Values)
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return e.hasOwn(name) })
	maps.Copy(values, e.target.Values)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, twice := vars[name]; twice {
			e.Add("var.%s is set both as text and as a value; keep one", name)
		}
		typed, vars[name] = append(typed, name), e.variable(name, func(expand func(string) string) string {
			text, err := module.Constant(values[name], expand)
			if err != nil {
				e.Add("var.%s: %v", name, err)
			}
			return text
		})
	}
	return typed
}

func (e expansion) operation(o spec.Operation) spec.Operation {
	o.Adopt = slices.Clone(o.Adopt)
	for i, adoption := range o.Adopt {
		o.Adopt[i].ID, _ = e.expand("the ID to adopt as "+adoption.To.String(), adoption.ID, asFreeText)
	}
	return o
}

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
)

// declareImports notes what the environment, read from path, imports.
func (r *release) declareImports(path string, where environment) {
	r.sources = where.Imports
	declared := func(user string, ref importRef) bool {
		_, ok := r.sources[ref.Import]
		if !ok {
			r.partial = true
			r.wrong.Add("%s: %s names the import %q, which is not under imports; %s", path, user, ref.Import, suggestKey(ref.Import, r.sources))
		}
		return ok
	}
	for _, ref := range where.TargetsFrom {
		if declared("targets_from", ref) {
			r.imports.TargetsFrom = append(r.imports.TargetsFrom, tfdeploy.ImportRef(ref))
		}
	}
	r.imports.ParamsFrom = map[string]tfdeploy.ImportRef{}
	for _, key := range slices.Sorted(maps.Keys(where.ParamsFrom)) {
		if _, twice := where.Params[key]; twice {
			r.wrong.Add("%s: %q is in both params and params_from; remove one", path, key)
		} else if declared("params_from."+key, where.ParamsFrom[key]) {
			r.imports.ParamsFrom[key] = tfdeploy.ImportRef(where.ParamsFrom[key])
		}
	}
}

// readImports reads the reports of --import flags. One that cannot be read is nil.
func (r *release) readImports(flags []string) map[string]*tfdeploy.Result {
	results := map[string]*tfdeploy.Result{}
	for _, flag := range flags {
		name, path, _ := strings.Cut(flag, "=")
		_, declared := r.sources[name]
		switch _, repeated := results[name]; {
		case name == "" || path == "":
			r.wrong.Add("--import is %q, but must be NAME=FILE", flag)
		case repeated:
			r.wrong.Add("--import names %q twice", name)
		case !declared && !r.partial:
			r.wrong.Add("--import names %q, which is not under the environment's imports; %s", name, suggestKey(name, r.sources))
		default:
			var err error
			if results[name], err = readReport(path); err != nil {
				r.wrong.Add("--import %s: %v", name, err)
			}
		}
	}
	return results
}

func readReport(path string) (*tfdeploy.Result, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	var result tfdeploy.Result
	switch err := json.Unmarshal(data, &result); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a --json report: %w", path, err)
	case len(result.Errors) > 0:
		return nil, fmt.Errorf("%s is the report of a run that failed; import one that succeeded", path)
	}
	return &result, nil
}

// resolveImports adds the imported targets and parameters to the request.
func (r *release) resolveImports(results map[string]*tfdeploy.Result) {
	var missing []string
	for _, ref := range slices.AppendSeq(slices.Clone(r.imports.TargetsFrom), maps.Values(r.imports.ParamsFrom)) {
		result, given := results[ref.Import]
		if !given {
			missing = append(missing, ref.Import)
		}
		r.partial = r.partial || result == nil
	}
	slices.Sort(missing)
	for _, name := range missing {
		r.wrong.Add("the import %q is not given; add --import %s=FILE, with the --json report of its deploy", name, name)
	}
	if r.partial {
		return
	}
	request, err := r.imports.Resolve(r.request, results)
	if r.wrong.include(err); err != nil {
		r.partial = true
		return
	}
	r.request = request
}

package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/manent-deployer/tfdeploy"
)

// A Source names the release whose exports are imported.
type Source struct {
	// Application and Environment are those of the importer, unless env.yml names others.
	Application string `json:"application"`
	Environment string `json:"environment"`
	// Tenant, if it is empty, is the importer's or none.
	Tenant string `json:"tenant"`
	// Artifact, if it is empty, is any.
	Artifact string `json:"artifact"`
}

// declareImports notes what the environment imports, and reports whether each import has a source.
func (m *mistakes) declareImports(r *Release, path string, where environment) (ok bool) {
	r.Sources = map[string]Source{}
	for name, declared := range where.Imports {
		source := declared.Current
		source.Application = cmp.Or(source.Application, r.Request.Application)
		source.Environment = cmp.Or(source.Environment, r.Request.Environment)
		r.Sources[name] = source
	}
	ok = true
	check := func(user string, ref tfdeploy.ImportRef) {
		if _, declared := r.Sources[ref.Import]; !declared && !m.Full() {
			ok = false
			m.Add("%s: %s names the import %q, which is not under imports; %s", path, user, ref.Import, suggestKey(ref.Import, r.Sources))
		}
	}
	for _, ref := range where.TargetsFrom {
		check("targets_from", ref)
	}
	for _, key := range slices.Sorted(maps.Keys(where.ParamsFrom)) {
		check("params_from."+key, where.ParamsFrom[key])
		if _, twice := where.Params.flat[key]; twice {
			m.Add("%s: %q is in both params and params_from; remove one", path, key)
			delete(where.ParamsFrom, key)
		}
	}
	r.Imports = tfdeploy.Imports{TargetsFrom: where.TargetsFrom, ParamsFrom: where.ParamsFrom}
	return ok && !m.Full()
}

// addImports adds the imported targets and parameters to the request, and reports whether it is then whole.
func (m *mistakes) addImports(r *Release, reports map[string]string) bool {
	results := map[string]*tfdeploy.Result{}
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		if source, declared := r.Sources[name]; !declared {
			m.Add("a report is given for %q, which is not under the environment's imports; %s", name, suggestKey(name, r.Sources))
		} else if result, err := readReport(reports[name], source, r.Request.Tenant); err != nil {
			m.Add("import %q: %v", name, err)
		} else {
			results[name] = result
		}
	}
	whole := true
	for _, name := range r.usedImports() {
		if _, given := reports[name]; !given {
			m.Add("the import %q is not given; it needs the report of its deploy", name)
		}
		whole = whole && results[name] != nil
	}
	if !whole {
		return false
	}
	request, err := r.Imports.Resolve(r.Request, results)
	if m.include(err); err != nil {
		return false
	}
	r.Request, r.Imports, r.Sources = request, tfdeploy.Imports{}, nil
	return true
}

// usedImports names the imports from which something is taken.
func (r *Release) usedImports() []string {
	used := map[string]bool{}
	for _, ref := range slices.AppendSeq(slices.Clone(r.Imports.TargetsFrom), maps.Values(r.Imports.ParamsFrom)) {
		used[ref.Import] = true
	}
	return slices.Sorted(maps.Keys(used))
}

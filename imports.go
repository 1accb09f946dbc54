package tfdeploy

import (
	"maps"
	"slices"
	"strings"
)

// Imports say what a deploy takes from the exports of earlier ones.
type Imports struct {
	// TargetsFrom are exports of the format targets, whose targets are added.
	TargetsFrom []ImportRef `json:"targets_from,omitempty"`
	// ParamsFrom are exports of the format string, by the flat parameter that each sets.
	ParamsFrom map[string]ImportRef `json:"params_from,omitempty"`
}

// An ImportRef names one export of an earlier deploy.
type ImportRef struct {
	// Import is the host's name for that deploy.
	Import string `json:"import"`
	Export string `json:"export"`
}

// Resolve returns the request with the imported targets and parameters added.
// Imported values are taken as they are: no placeholder in them is expanded.
// The results are those of the earlier deploys, by their names as imports. The
// error lists every mistake.
func (i Imports) Resolve(req Request, results map[string]*Result) (Request, error) {
	var wrong mistakes
	req = req.clone()
	for _, ref := range i.TargetsFrom {
		exported, _ := wrong.lookUp(ref, ExportTargets, results)
		for _, target := range exported.Targets {
			req.Targets = append(req.Targets, Target{Host: target.Host, Labels: target.Labels})
		}
	}
	taken := req.Params.flat()
	for _, key := range slices.Sorted(maps.Keys(i.ParamsFrom)) {
		if _, ok := taken[key]; ok {
			wrong.Add("%s is set both as a parameter and in params_from; keep one", key)
		} else if exported, ok := wrong.lookUp(i.ParamsFrom[key], ExportString, results); ok {
			wrong.setParam(&req.Params, key, exported.Value)
			req.Params.Verbatim = append(req.Params.Verbatim, key)
		}
	}
	return req, wrong.err()
}

func (m *mistakes) lookUp(ref ImportRef, format ExportFormat, results map[string]*Result) (Exported, bool) {
	result := results[ref.Import]
	if result == nil {
		m.Add("import %q was not given", ref.Import)
		return Exported{}, false
	}
	switch exported, ok := result.Exports[ref.Export]; {
	case len(result.Errors) > 0:
		m.Add("import %q is from a deploy that failed", ref.Import)
	case !ok:
		m.Add("import %q has no export %q; it has [%s]", ref.Import, ref.Export, strings.Join(slices.Sorted(maps.Keys(result.Exports)), ", "))
	case exported.Format != format:
		m.Add("export %q of import %q has the format %s, where %s is needed", ref.Export, ref.Import, exported.Format, format)
	default:
		return exported, true
	}
	return Exported{}, false
}

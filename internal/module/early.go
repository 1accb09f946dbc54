package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// earlyUses finds the variables that OpenTofu evaluates before it plans. It holds the names, such as
// "var.NAME", that each local, the backend, and each source and version of a call refers to.
type earlyUses map[string][]string

func (e earlyUses) read(file configFile) {
	for _, block := range blocks(file.body, "locals") {
		attrs, _ := block.Body.JustAttributes()
		for name, attr := range attrs {
			e["local."+name] = usedNames(attr.Expr)
		}
	}
	for _, block := range blocks(file.body, "module", "name") {
		for _, argument := range []string{"source", "version"} {
			if expr := attribute(block.Body, argument); expr != nil {
				e["module "+block.Labels[0]+" "+argument] = usedNames(expr)
			}
		}
	}
	for _, settings := range blocks(file.body, "terraform") {
		for _, block := range blocks(settings.Body, "backend", "type") {
			attrs, _ := block.Body.JustAttributes()
			e["backend"] = namesInAll(attrs)
		}
	}
}

func namesInAll(attrs hcl.Attributes) (names []string) {
	for _, attr := range attrs {
		names = append(names, usedNames(attr.Expr)...)
	}
	return names
}

// mark sets Early on each variable that the backend, a source or a version uses, directly or through locals.
func (e earlyUses) mark(variables map[string]Variable) {
	var pending []string
	for user, names := range e {
		if !strings.HasPrefix(user, "local.") {
			pending = append(pending, names...)
		}
	}
	seen := map[string]bool{}
	for i := 0; i < len(pending); i++ {
		if name, ok := strings.CutPrefix(pending[i], "var."); ok {
			if variable, declared := variables[name]; declared {
				variable.Early = true
				variables[name] = variable
			}
		} else if !seen[pending[i]] {
			seen[pending[i]] = true
			pending = append(pending, e[pending[i]]...)
		}
	}
}

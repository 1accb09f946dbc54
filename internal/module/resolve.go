package module

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	// mostHops ends a circle of references.
	mostHops = 16
	// Definitions are syntax trees, so only small ones are kept, and only so many bytes of them.
	largestDefinition = 16 << 10
	allDefinitions    = 1 << 20
)

// A resolver follows plain references to variables and locals, up to a literal.
type resolver struct {
	base      string
	tofu      bool
	variables map[string]string // the root module's, as in TF_VAR_NAME

	byDir map[string]definitions
	kept  int
}

// definitions are a module's "local.NAME", "var.NAME" and "module.NAME.ARGUMENT".
// One that is too large is nil.
type definitions map[string]hcl.Expression

// version returns the version argument of the call that leads to child, or "".
func (r *resolver) version(child *node) string {
	in := child.parent
	expr := r.definitions(in)["module."+child.name+".version"]
	var steps hcl.Traversal
	for range mostHops {
		reference := plainReference(expr)
		names := traversalNames(reference[:min(2, len(reference))])
		if len(names) < 2 {
			break
		}
		steps = slices.Concat(reference[2:], steps)
		expr = r.definitions(in)[names[0]+"."+names[1]]
		if names[0] == "var" && in.parent != nil {
			if argument, given := r.definitions(in.parent)["module."+in.name+"."+names[1]]; given {
				in, expr = in.parent, argument
			}
		}
	}
	value := constant(expr)
	for _, step := range steps {
		if !value.Type().IsObjectType() { // An index into a list is converted, and could be a number of any length.
			return ""
		}
		var diags hcl.Diagnostics
		if value, diags = step.TraversalStep(value); diags.HasErrors() {
			return ""
		}
	}
	return asString(value)
}

// plainReference returns the traversal that is all of expr, or nil.
func plainReference(expr hcl.Expression) hcl.Traversal {
	if template, ok := jsonTemplate(expr); ok {
		expr = template
	}
	switch expr := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return expr.Traversal
	case *hclsyntax.TemplateWrapExpr:
		return plainReference(expr.Wrapped)
	}
	return nil
}

// definitions reads a module again: few have a version that is not a literal.
func (r *resolver) definitions(of *node) definitions {
	if found, ok := r.byDir[of.dir]; ok {
		return found
	}
	found := definitions{}
	r.byDir[of.dir] = found
	_ = eachFile(r.base, of.dir, r.tofu, func(file configFile) { // It has been read once without an error.
		for _, block := range blocks(file.body, "variable", "name") {
			if expr := attribute(block.Body, "default"); expr != nil {
				found["var."+block.Labels[0]] = r.keep(expr)
			}
		}
		for _, block := range blocks(file.body, "locals") {
			attrs, _ := block.Body.JustAttributes()
			r.define(found, "local.", attrs)
		}
		for _, block := range blocks(file.body, "module", "name") {
			attrs, _ := block.Body.JustAttributes()
			r.define(found, "module."+block.Labels[0]+".", attrs)
		}
	})
	if of.parent == nil {
		r.defineInputs(found)
	}
	return found
}

// defineInputs puts tfvars files over the defaults, and parameters over both.
func (r *resolver) defineInputs(found definitions) {
	files, _, _ := tfvarsNames(r.base)
	for _, file := range files {
		_, attrs, _ := readTFVars(r.base, file)
		r.define(found, "var.", attrs)
	}
	for name, given := range r.variables {
		found["var."+name] = nil
		if len(given) <= largestDefinition {
			expr, _ := parseValue(given)
			value := literal(expr)
			if !value.Type().IsObjectType() {
				value = cty.StringVal(given)
			}
			found["var."+name] = hcl.StaticExpr(value, hcl.Range{})
		}
	}
}

func (r *resolver) define(found definitions, prefix string, attrs hcl.Attributes) {
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		found[prefix+name] = r.keep(attrs[name].Expr)
	}
}

func (r *resolver) keep(expr hcl.Expression) hcl.Expression {
	length := expr.Range().End.Byte - expr.Range().Start.Byte
	if length > largestDefinition || r.kept+length > allDefinitions {
		return nil
	}
	r.kept += length
	return expr
}

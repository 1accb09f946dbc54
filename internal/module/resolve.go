package module

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// mostHops ends a circle of references.
const mostHops = 16

// resolveVersion follows the version of a call through plain references to
// variables and locals, up to a literal. It is "" if it meets anything else.
func (s *surveyor) resolveVersion(child *node) string {
	in, expr := child.parent, s.lastAttribute(child.parent, "version", "module", child.name)
	var steps hcl.Traversal
	for range mostHops {
		reference := plainReference(expr)
		names := traversalNames(reference[:min(2, len(reference))])
		if len(names) < 2 {
			break
		}
		steps = slices.Concat(reference[2:], steps)
		switch names[0] {
		case "local":
			expr = s.lastAttribute(in, names[1], "locals")
		case "var":
			in, expr = s.variableValue(in, names[1])
		default:
			return ""
		}
	}
	value, diags := steps.TraverseRel(constant(expr))
	if diags.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

// plainReference returns the traversal that is all of expr, or nil.
func plainReference(expr hcl.Expression) hcl.Traversal {
	switch expr := expr.(type) {
	case nil:
	case *hclsyntax.ScopeTraversalExpr:
		return expr.Traversal
	case *hclsyntax.TemplateWrapExpr:
		return plainReference(expr.Wrapped)
	case hclsyntax.Expression:
	default:
		return plainReference(jsonTemplate(expr))
	}
	return nil
}

// variableValue returns the expression that gives a variable its value, and the module that holds it.
func (s *surveyor) variableValue(in *node, name string) (*node, hcl.Expression) {
	if in.parent != nil {
		if expr := s.lastAttribute(in.parent, name, "module", in.name); expr != nil {
			return in.parent, expr
		}
	} else if expr := s.rootValue(name); expr != nil {
		return in, expr
	}
	return in, s.lastAttribute(in, "default", "variable", name)
}

func (s *surveyor) rootValue(name string) hcl.Expression {
	if given, ok := s.variables[name]; ok {
		value, err := parseConstant(given)
		if err != nil || value.Type().IsPrimitiveType() {
			value = cty.StringVal(given)
		}
		return hcl.StaticExpr(value, hcl.Range{})
	}
	files, _, _ := tfvarsNames(s.base)
	for _, file := range slices.Backward(files) {
		if _, attrs, _ := readTFVars(s.base, file); attrs[name] != nil {
			return attrs[name].Expr
		}
	}
	return nil
}

// lastAttribute reads a module again, for the attribute that takes effect in the blocks of one type and label.
func (s *surveyor) lastAttribute(in *node, name, blockType string, label ...string) (last hcl.Expression) {
	_ = eachFile(s.base, in.dir, s.tofu, func(file configFile) { // It has been read once without an error.
		for _, block := range blocks(file.body, blockType, label...) {
			if expr := attribute(block.Body, name); expr != nil && slices.Equal(block.Labels, label) {
				last = expr
			}
		}
	})
	return last
}

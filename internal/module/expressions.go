package module

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// rawString returns a string as it stands, without evaluating JSON's templates.
func rawString(expr hcl.Expression) ([]byte, bool) {
	value, diags := expr.Value(nil)
	if diags.HasErrors() || !value.IsKnown() || value.IsNull() || value.Type() != cty.String {
		return nil, false
	}
	return []byte(value.AsString()), true
}

// referenceNames returns the names in a reference, without its instance keys:
// module.a[each.key].b.c gives module, a, b and c.
func referenceNames(expr hcl.Expression) []string {
	switch expr := expr.(type) {
	case nil:
		return nil
	case *hclsyntax.ScopeTraversalExpr:
		return traversalNames(expr.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return append(referenceNames(expr.Source), traversalNames(expr.Traversal)...)
	case *hclsyntax.IndexExpr:
		return referenceNames(expr.Collection)
	}
	// JSON, and modules from before Terraform 0.12, put references in quotes.
	if src, ok := rawString(expr); ok {
		if parsed, diags := hclsyntax.ParseExpression(src, "", hcl.InitialPos); !diags.HasErrors() {
			return referenceNames(parsed)
		}
	}
	return nil
}

func traversalNames(traversal hcl.Traversal) (names []string) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return names
}

func place(at hcl.Range, what string) string {
	return fmt.Sprintf("%s:%d: %s", at.Filename, at.Start.Line, what)
}

// jsonTemplate parses a string of a JSON file as the template that it is. It is nil for anything else.
func jsonTemplate(expr hcl.Expression) hcl.Expression {
	if src, ok := rawString(expr); ok {
		if template, diags := hclsyntax.ParseTemplate(src, "", hcl.InitialPos); !diags.HasErrors() {
			return template
		}
	}
	return nil
}

func visit(root hclsyntax.Node, each func(hclsyntax.Node)) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		each(node)
		return nil
	})
}

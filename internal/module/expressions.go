package module

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var null = cty.NullVal(cty.DynamicPseudoType)

// literal returns the value of an expression that only spells one out, and null for any other.
// Nothing else is evaluated, since a few bytes of "for" can stand for terabytes. The strings
// of a JSON file are taken as they stand.
func literal(expr hcl.Expression) cty.Value {
	if native, ok := expr.(hclsyntax.Node); expr == nil || ok && hasNode(native, computes) {
		return null
	}
	if value, diags := expr.Value(nil); !diags.HasErrors() {
		return value
	}
	return null
}

func computes(node hclsyntax.Node) bool {
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.TupleConsExpr, *hclsyntax.ObjectConsExpr, *hclsyntax.ObjectConsKeyExpr,
		*hclsyntax.ParenthesesExpr, *hclsyntax.TemplateWrapExpr:
		return false
	case *hclsyntax.UnaryOpExpr: // -"1e999999999" would make a number of any length.
		return isNotBare(node.Val)
	case *hclsyntax.TemplateExpr:
		return slices.ContainsFunc(node.Parts, isNotBare)
	}
	return true
}

func isNotBare(expr hclsyntax.Expression) bool {
	_, bare := expr.(*hclsyntax.LiteralValueExpr)
	return !bare
}

func asString(value cty.Value) string {
	if value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

// rawString returns a literal string, or "". A template in a JSON file stays as it is.
func rawString(expr hcl.Expression) string { return asString(literal(expr)) }

// constant is [literal] for a place where the strings of a JSON file are templates.
func constant(expr hcl.Expression) cty.Value {
	if template, ok := jsonTemplate(expr); ok {
		return literal(template)
	}
	return literal(expr)
}

// text returns the value of a constant string, or "".
func text(expr hcl.Expression) string { return asString(constant(expr)) }

// jsonTemplate reports whether expr is a string of a JSON file with a template in it.
// A template that does not parse is nil.
func jsonTemplate(expr hcl.Expression) (hclsyntax.Expression, bool) {
	if _, native := expr.(hclsyntax.Node); !native {
		if src := rawString(expr); isTemplate(src) {
			return parseTemplate(src), true
		}
	}
	return nil, false
}

// eachTree calls visit with the syntax tree of expr, or in a JSON file with that of each
// template in it. The range is that of the expression or string.
func eachTree(expr hcl.Expression, visit func(hclsyntax.Expression, hcl.Range)) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		visit(native, expr.Range())
	} else if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		for _, item := range items {
			eachTree(item, visit)
		}
	} else if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		for _, pair := range pairs {
			if rawString(pair.Key) != "//" { // a comment
				eachTree(pair.Key, visit)
				eachTree(pair.Value, visit)
			}
		}
	} else if template, _ := jsonTemplate(expr); template != nil {
		visit(template, expr.Range())
	}
}

func eachNode(root hclsyntax.Node, visit func(hclsyntax.Node)) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		visit(node)
		return nil
	})
}

func hasNode(root hclsyntax.Node, matches func(hclsyntax.Node) bool) (found bool) {
	eachNode(root, func(node hclsyntax.Node) { found = found || matches(node) })
	return found
}

// usedNames returns the first two names of each reference in expr, such as "var.region".
func usedNames(expr hcl.Expression) (names []string) {
	eachTree(expr, func(tree hclsyntax.Expression, _ hcl.Range) {
		for _, reference := range tree.Variables() {
			names = append(names, strings.Join(traversalNames(reference[:min(2, len(reference))]), "."))
		}
	})
	return names
}

// referenceNames returns the names in a reference, without its instance keys:
// module.a[each.key].b.c gives module, a, b and c.
func referenceNames(expr hcl.Expression) []string {
	// JSON, and modules from before Terraform 0.12, put references in quotes.
	if src := rawString(expr); src != "" && len(src) <= longestReference {
		expr, _ = parseValue(src)
	}
	return namesIn(expr)
}

// longestReference bounds code that hides in a string, where no token is counted.
const longestReference = 16 << 10

func namesIn(reference hcl.Expression) []string {
	switch reference := reference.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return traversalNames(reference.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return append(namesIn(reference.Source), traversalNames(reference.Traversal)...)
	case *hclsyntax.IndexExpr:
		return namesIn(reference.Collection)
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

func place(at hcl.Range, what string) string { return spotAt(at, what).String() }

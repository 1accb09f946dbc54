package module

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// SensitiveValues returns the strings in the defaults of the sensitive variables of m, which
// was loaded from dir, and in their values in the tfvars files that the engine loads. Keys and
// empty strings are left out. So is a file that cannot be read, which the engine refuses too.
func SensitiveValues(dir string, m *Module) []string {
	if !slices.ContainsFunc(slices.Collect(maps.Values(m.Variables)), func(v Variable) bool { return v.Sensitive }) {
		return nil
	}
	var found []string
	_ = eachFile(dir, ".", m.tofu, func(file configFile) {
		for _, block := range blocks(file.body, "variable", "name") {
			if expr := attribute(block.Body, "default"); expr != nil && m.Variables[block.Labels[0]].Sensitive {
				found = appendStrings(found, expr)
			}
		}
	})
	files, _, _ := tfvarsNames(dir)
	for _, file := range files {
		_, attrs, _ := readTFVars(dir, file)
		for name, attr := range attrs {
			if m.Variables[name].Sensitive {
				found = appendStrings(found, attr.Expr)
			}
		}
	}
	return sortedSet(found)
}

// appendStrings adds the strings that are written in expr, without evaluating it.
func appendStrings(found []string, expr hcl.Expression) []string {
	items, notList := hcl.ExprList(expr)
	pairs, notMap := hcl.ExprMap(expr)
	for _, pair := range pairs {
		items = append(items, pair.Value)
	}
	for _, item := range items {
		found = appendStrings(found, item)
	}
	if !notList.HasErrors() || !notMap.HasErrors() {
		return found
	}
	add := func(leaf hcl.Expression) {
		if value := rawString(leaf); value != "" {
			found = append(found, value)
		}
	}
	if native, ok := expr.(hclsyntax.Node); ok {
		eachNode(native, func(node hclsyntax.Node) {
			if value, ok := node.(*hclsyntax.LiteralValueExpr); ok {
				add(value)
			}
		})
	} else {
		add(expr)
	}
	return found
}

package module

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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

// unstableUses lists the uses of path.cwd and abspath() in a file.
func unstableUses(body hcl.Body) (uses []string) {
	if native, ok := body.(*hclsyntax.Body); ok {
		return unstableIn(native)
	}
	attrs, _ := body.JustAttributes()
	for _, attr := range attrs {
		uses = append(uses, unstableInJSON(attr.Expr)...)
	}
	return uses
}

// isFleetingFile reports whether a resource is a file that is lost with the work directory.
func isFleetingFile(resource merged) bool {
	kind, filename := resource[0].Labels[0], resource.attribute("filename")
	if resource[0].Type != "resource" || kind != "local_file" && kind != "local_sensitive_file" || filename == nil {
		return false
	} else if name := text(filename); name != "" {
		return !filepath.IsAbs(name)
	}
	return slices.ContainsFunc(filename.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "path" })
}

func unstableInJSON(expr hcl.Expression) (uses []string) {
	items, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		if text(pair.Key) != "//" { // a comment
			items = append(items, pair.Key, pair.Value)
		}
	}
	for _, item := range items {
		uses = append(uses, unstableInJSON(item)...)
	}
	if len(items) > 0 {
		return uses
	}
	src, _ := rawString(expr)
	// A JSON string stands on one line, however many it holds.
	oneLine := strings.ReplaceAll(string(src), "\n", " ")
	template, diags := hclsyntax.ParseTemplate([]byte(oneLine), expr.Range().Filename, expr.Range().Start)
	if diags.HasErrors() {
		return nil
	}
	return unstableIn(template)
}

func unstableIn(root hclsyntax.Node) (uses []string) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if strings.TrimPrefix(node.Name, "core::") == "abspath" {
				uses = append(uses, place(node.Range(), "abspath()"))
			}
		case *hclsyntax.ScopeTraversalExpr:
			if slices.Equal(traversalNames(node.Traversal), []string{"path", "cwd"}) {
				uses = append(uses, place(node.Range(), "path.cwd"))
			}
		}
		return nil
	})
	return uses
}

func place(at hcl.Range, what string) string {
	return fmt.Sprintf("%s:%d: %s", at.Filename, at.Start.Line, what)
}

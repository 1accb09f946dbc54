package module

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// homeFunctions take a path in which a leading ~ is the home directory.
var homeFunctions = []string{
	"file", "fileexists", "filebase64", "filebase64sha256", "filebase64sha512",
	"filemd5", "filesha1", "filesha256", "filesha512", "templatefile",
}

// unstableUses lists the places in a file that name the work directory or the home directory.
func unstableUses(body hcl.Body) (uses []string) {
	if native, ok := body.(*hclsyntax.Body); ok {
		return unstableIn(native, uses)
	}
	attrs, _ := body.JustAttributes()
	for _, attr := range attrs {
		uses = unstableInJSON(attr.Expr, uses)
	}
	return uses
}

func unstableInJSON(expr hcl.Expression, uses []string) []string {
	items, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		if key, _ := rawString(pair.Key); string(key) != "//" { // a comment
			items = append(items, pair.Key, pair.Value)
		}
	}
	for _, item := range items {
		uses = unstableInJSON(item, uses)
	}
	if len(items) > 0 || len(pairs) > 0 {
		return uses
	}
	if template, ok := jsonTemplate(expr).(hclsyntax.Node); ok {
		visit(template, func(node hclsyntax.Node) {
			if what := unstable(node); what != "" {
				uses = append(uses, place(expr.Range(), what)) // A JSON string stands on one line, however many it holds.
			}
		})
	}
	return uses
}

func unstableIn(root hclsyntax.Node, uses []string) []string {
	visit(root, func(node hclsyntax.Node) {
		if what := unstable(node); what != "" {
			uses = append(uses, place(node.Range(), what))
		}
	})
	return uses
}

// unstable names a node whose value changes from run to run, and is "" for any other.
func unstable(node hclsyntax.Node) string {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		name := strings.TrimPrefix(node.Name, "core::")
		if name == "abspath" || name == "pathexpand" {
			return name + "()"
		} else if slices.Contains(homeFunctions, name) && len(node.Args) > 0 && startsAtHome(node.Args[0]) {
			return name + `("~/...")`
		}
	case *hclsyntax.ScopeTraversalExpr:
		if node.Traversal.RootName() == "path" && slices.Equal(traversalNames(node.Traversal), []string{"path", "cwd"}) {
			return "path.cwd"
		}
	}
	return ""
}

func startsAtHome(path hclsyntax.Expression) bool {
	template, ok := path.(*hclsyntax.TemplateExpr)
	return ok && len(template.Parts) > 0 && strings.HasPrefix(text(template.Parts[0]), "~/")
}

// localFileName returns the filename argument of a resource that writes a file, or nil.
func localFileName(block *hcl.Block) hcl.Expression {
	if block.Type == "resource" && (block.Labels[0] == "local_file" || block.Labels[0] == "local_sensitive_file") {
		return attribute(block.Body, "filename")
	}
	return nil
}

func isInWorkDirectory(filename hcl.Expression) bool {
	if name := text(filename); name != "" {
		return !filepath.IsAbs(name)
	}
	return slices.ContainsFunc(filename.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "path" })
}

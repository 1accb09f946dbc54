package module

import (
	"cmp"
	"fmt"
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

// A spot is a place in a file, and what stands there.
type spot struct {
	file string
	line int
	what string
}

func spotAt(at hcl.Range, what string) spot { return spot{at.Filename, at.Start.Line, what} }

func (s spot) String() string { return fmt.Sprintf("%s:%d: %s", s.file, s.line, s.what) }

func (s spot) compare(other spot) int {
	return cmp.Or(cmp.Compare(s.file, other.file), cmp.Compare(s.line, other.line), cmp.Compare(s.what, other.what))
}

// unstableUses lists the places in a file that name the work directory or the home directory.
func unstableUses(body hcl.Body) (uses []spot) {
	note := func(node hclsyntax.Node, at hcl.Range) {
		if what := unstable(node); what != "" {
			uses = append(uses, spotAt(at, what))
		}
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		eachNode(native, func(node hclsyntax.Node) {
			if expr, ok := node.(hclsyntax.Expression); ok {
				note(expr, expr.StartRange())
			}
		})
		return uses
	}
	attrs, _ := body.JustAttributes()
	for _, attr := range attrs {
		eachTree(attr.Expr, func(template hclsyntax.Expression, at hcl.Range) {
			eachNode(template, func(node hclsyntax.Node) { note(node, at) }) // A JSON string stands on one line.
		})
	}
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
	if !ok || len(template.Parts) == 0 {
		return false
	}
	first, ok := template.Parts[0].(*hclsyntax.LiteralValueExpr)
	return ok && strings.HasPrefix(asString(first.Val), "~/")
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
	return slices.ContainsFunc(usedNames(filename), func(name string) bool { return strings.HasPrefix(name, "path.") })
}

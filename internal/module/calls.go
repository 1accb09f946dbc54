package module

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Call is a module block. Its Source is empty unless it is a literal.
type Call struct{ Name, Source string }

func (c Call) isLocal() bool { return isLocalSource(c.Source) }

func isLocalSource(source string) bool {
	source = strings.ReplaceAll(source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// calls are the module blocks of one module, by name, after its override files.
type calls map[string]*call

type call struct {
	at              hcl.Range // of the block that gives the source
	source, version argument
	aliases         []string // the entries of its providers argument that name one
}

// An argument is absent, a literal, or else dynamic.
type argument struct {
	literal string
	dynamic bool
}

func argumentOf(expr hcl.Expression) argument {
	value := constant(expr)
	return argument{literal: asString(value), dynamic: value.IsNull()}
}

func (cs calls) read(file configFile) {
	for _, block := range blocks(file.body, "module", "name") {
		c := cs[block.Labels[0]]
		if c == nil {
			c = &call{}
			cs[block.Labels[0]] = c
		}
		if expr := attribute(block.Body, "source"); expr != nil {
			c.at, c.source = block.DefRange, argumentOf(expr)
		}
		if expr := attribute(block.Body, "version"); expr != nil {
			c.version = argumentOf(expr)
		}
		if expr := attribute(block.Body, "providers"); expr != nil {
			c.aliases = passedAliases(file, expr)
		}
	}
}

func passedAliases(file configFile, providers hcl.Expression) (aliases []string) {
	pairs, _ := hcl.ExprMap(providers)
	for _, pair := range pairs {
		if inner := file.spelling(pair.Key); strings.Contains(inner, ".") || namesAlias(pair.Value) {
			aliases = append(aliases, inner+"="+file.spelling(pair.Value))
		}
	}
	return aliases
}

func (cs calls) list() (list []Call) {
	for _, name := range slices.Sorted(maps.Keys(cs)) {
		list = append(list, Call{Name: name, Source: cs[name].source.literal})
	}
	return list
}

// localDir is where a local source leads from the module in parent. Both are relative to base.
func localDir(base, parent, source string) string {
	// The engine resolves a module's links before it follows that module's calls.
	parent, _ = realRel(base, parent)
	return filepath.Join(parent, strings.ReplaceAll(source, `\`, "/"))
}

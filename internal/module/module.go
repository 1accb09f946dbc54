package module

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Module is what a root module declares, after its override files.
type Module struct {
	// Backend is the backend's type: "cloud" for a cloud block, "" for none.
	Backend string
	// BackendFile is the file whose block takes effect.
	BackendFile string
	// DynamicBackend says that the backend's block refers to variables or locals, as OpenTofu allows.
	DynamicBackend bool
	Variables      map[string]Variable
	// Calls are the module's own module blocks, by name.
	Calls []Call
}

// Variable is a declared input variable.
type Variable struct {
	Ephemeral bool
	// Literal says that the text of TF_VAR_NAME is taken as a string, not parsed
	// as HCL. That is so without a type and with a primitive one, but not with "any".
	Literal bool
}

// Call is a module block. Its Source is empty unless it is a literal.
type Call struct{ Name, Source string }

func (c Call) isLocal() bool {
	source := strings.ReplaceAll(c.Source, `\`, "/")
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

// Load reads the module in dir, as OpenTofu does or else as Terraform does.
// A file that does not parse is a [*SyntaxError].
func Load(dir string, tofu bool) (*Module, error) {
	bodies, err := parseModule(dir, ".", tofu)
	if err != nil {
		return nil, err
	}
	if len(bodies) == 0 && holdsModule(dir) {
		return nil, errors.New("its module has only .tofu files, which Terraform does not read; set binary to tofu")
	}
	module := &Module{Variables: variables(bodies), Calls: calls(bodies)}
	for _, settings := range merge(bodies, "terraform")[""] {
		module.readBackend(settings.Body)
	}
	return module, nil
}

// readBackend takes the backend of a terraform block in place of an earlier one.
func (m *Module) readBackend(settings hcl.Body) {
	for _, block := range blocks(settings, "backend", "type") {
		attributes, nested := block.Body.JustAttributes()
		m.Backend, m.BackendFile, m.DynamicBackend = block.Labels[0], block.DefRange.Filename, nested.HasErrors()
		for _, attribute := range attributes {
			m.DynamicBackend = m.DynamicBackend || len(attribute.Expr.Variables()) > 0
		}
	}
	for _, block := range blocks(settings, "cloud") {
		m.Backend, m.BackendFile = "cloud", block.DefRange.Filename
	}
}

func variables(bodies []hcl.Body) map[string]Variable {
	declared := map[string]Variable{}
	for name, block := range merge(bodies, "variable", "name") {
		variable := Variable{Literal: true}
		if expr := block.attribute("type"); expr != nil {
			variable.Literal = slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(expr))
		}
		ephemeral, err := convert.Convert(constant(block.attribute("ephemeral")), cty.Bool)
		variable.Ephemeral = err == nil && ephemeral.RawEquals(cty.True)
		declared[name] = variable
	}
	return declared
}

func calls(bodies []hcl.Body) (found []Call) {
	byName := merge(bodies, "module", "name")
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		found = append(found, Call{Name: name, Source: text(byName[name].attribute("source"))})
	}
	return found
}

// merged is a block followed by the blocks that override it.
type merged []*hcl.Block

// merge groups the blocks of one type by their labels, joined with dots.
func merge(bodies []hcl.Body, blockType string, labels ...string) map[string]merged {
	byName := map[string]merged{}
	for _, body := range bodies {
		for _, block := range blocks(body, blockType, labels...) {
			name := strings.Join(block.Labels, ".")
			byName[name] = append(byName[name], block)
		}
	}
	return byName
}

// attribute returns the expression that takes effect, or nil.
func (m merged) attribute(name string) hcl.Expression {
	for _, block := range slices.Backward(m) {
		if expr := attribute(block.Body, name); expr != nil {
			return expr
		}
	}
	return nil
}

// child is a module that is called by its path.
type child struct {
	dir   string // relative to the root module
	calls []Call
}

// localChildren follows local sources to any depth and lists each directory
// once. One that cannot be read calls nothing; the engine will say why.
func localChildren(base string, rootCalls []Call, tofu bool) []child {
	found := []child{{dir: ".", calls: rootCalls}}
	seen := map[string]bool{".": true}
	for i := 0; i < len(found); i++ {
		// The engine resolves a module's links before it follows that module's calls.
		parent, _ := realRel(base, found[i].dir)
		for _, call := range found[i].calls {
			dir := filepath.Join(parent, strings.ReplaceAll(call.Source, `\`, "/"))
			if !call.isLocal() || seen[dir] {
				continue
			}
			seen[dir] = true
			bodies, _ := parseModule(base, dir, tofu)
			found = append(found, child{dir, calls(bodies)})
		}
	}
	return found[1:]
}

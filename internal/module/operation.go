package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const (
	operationFile = "operation.tf"
	// ForgottenPrefix starts the name that an instance moves to on its way out of the state.
	ForgottenPrefix = "tfdeploy_forgotten_"
)

// Statements are import, moved and removed blocks for one run.
type Statements struct{ file *hclwrite.File }

// NewStatements returns none.
func NewStatements() Statements { return Statements{hclwrite.NewEmptyFile()} }

// Import takes the object with this ID into the state.
func (s Statements) Import(to hcl.Traversal, id string) {
	block := s.file.Body().AppendNewBlock("import", nil).Body()
	block.SetAttributeTraversal("to", to)
	block.SetAttributeRaw("id", stringTokens(id))
}

// Move renames an object.
func (s Statements) Move(from, to hcl.Traversal) {
	block := s.file.Body().AppendNewBlock("moved", nil).Body()
	block.SetAttributeTraversal("from", from)
	block.SetAttributeTraversal("to", to)
}

// Forget drops an object, and leaves it in place. OpenTofu 1.9 does no other, and takes no lifecycle.
func (s Statements) Forget(from hcl.Traversal, withLifecycle bool) {
	block := s.file.Body().AppendNewBlock("removed", nil).Body()
	if block.SetAttributeTraversal("from", from); withLifecycle {
		block.AppendNewBlock("lifecycle", nil).Body().SetAttributeValue("destroy", cty.False)
	}
}

// AddTo gives the statements to the module in dir, if there are any.
func (s Statements) AddTo(dir string) error {
	if len(s.file.Body().Blocks()) == 0 {
		return nil
	}
	return addFile(dir, operationFile, s.file)
}

// HoldsStatements reports whether a file is the one that [Statements.AddTo] wrote.
func HoldsStatements(name string) bool { return strings.HasSuffix(name, addedMark+operationFile) }

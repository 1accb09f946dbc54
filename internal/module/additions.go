package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const (
	// addedMark is in the name of each file that is added to a module.
	addedMark = "z_tfdeploy_"
	// addedHeader tells such a file from a module's own file of the same name.
	addedHeader = "# Added by tfdeploy for one run.\n"
)

// OverrideBackend replaces the backend of the module in dir with an empty block
// of the given type. A later call replaces the file of an earlier one.
func OverrideBackend(dir, backendType string) error {
	file := hclwrite.NewEmptyFile()
	file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{backendType})
	return addFile(dir, "override.tf", file)
}

// MarkSensitive makes variables and outputs of the module in dir sensitive, whatever
// its own files say. All must be declared, and no variable may be Early.
// A later call replaces the marks of an earlier one.
func MarkSensitive(dir string, variables, outputs []string) error {
	file := hclwrite.NewEmptyFile()
	mark := func(blockType string, names []string) {
		for _, name := range sortedSet(slices.Clone(names)) {
			file.Body().AppendNewBlock(blockType, []string{name}).Body().SetAttributeValue("sensitive", cty.True)
		}
	}
	mark("variable", variables)
	mark("output", outputs)
	return addFile(dir, "sensitive_override.tf", file)
}

// Anchor is a resource without instances. A plan with -target drops an output that
// depends on no targeted resource, so such a plan must target this one too.
const Anchor = "terraform_data.tfdeploy_anchor"

// AddOutput gives the module in dir an output of a literal string. The module must
// not declare that name itself. A later call for the same name replaces the value.
func AddOutput(dir, name, value string) error {
	return addOutput(dir, name, value, func(_, _ *hclwrite.Body) {})
}

// AddAnchoredOutput is [AddOutput] for an output that depends on [Anchor].
func AddAnchoredOutput(dir, name, value string) error {
	return addOutput(dir, name, value, func(file, output *hclwrite.Body) {
		file.AppendNewBlock("resource", strings.Split(Anchor, ".")).Body().SetAttributeValue("count", cty.Zero)
		output.SetAttributeRaw("depends_on", hclwrite.TokensForTuple([]hclwrite.Tokens{hclwrite.TokensForIdentifier(Anchor)}))
	})
}

func addOutput(dir, name, value string, complete func(file, output *hclwrite.Body)) error {
	if !hclsyntax.ValidIdentifier(name) {
		return fmt.Errorf("%q is not a name for an output", name)
	} else if !utf8.ValidString(value) {
		return fmt.Errorf("the value of output %q is not valid UTF-8", name)
	}
	file := hclwrite.NewEmptyFile()
	output := file.Body().AppendNewBlock("output", []string{name}).Body()
	output.SetAttributeRaw("value", stringTokens(value))
	complete(file.Body(), output)
	return addFile(dir, name+"_output.tf", file)
}

// addFile writes a file whose name ends in suffix, in place of one that it wrote before.
// The name sorts after all of the module's own, so it is free, no .tofu file hides it,
// and as an override it wins.
func addFile(dir, suffix string, file *hclwrite.File) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	suffix = addedMark + suffix
	last := ""
	for _, entry := range entries {
		if !wasAdded(dir, entry) {
			last = entry.Name()
		} else if strings.HasSuffix(entry.Name(), suffix) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	// The suffix starts with "z", so it can take the place of the first character below that.
	if i := strings.IndexFunc(last, func(r rune) bool { return r < 'z' }); i >= 0 {
		last = last[:i]
	}
	out, err := os.OpenFile(filepath.Join(dir, last+suffix), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(addedHeader + string(file.Bytes()))
	return errors.Join(err, out.Close())
}

func wasAdded(dir string, entry fs.DirEntry) bool {
	if !entry.Type().IsRegular() || !strings.Contains(entry.Name(), addedMark) {
		return false
	}
	content, _ := readFile(dir, entry.Name(), oneText.bytes)
	return strings.HasPrefix(string(content), addedHeader)
}

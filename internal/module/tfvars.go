package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// VariablesFile is what [WriteVariables] writes.
const VariablesFile = "tfdeploy-parameters.auto.tfvars"

// Yield is a packed value that gave way to a parameter.
type Yield struct{ File, Variable string }

// tfvarsNames lists the .tfvars files in dir: those that the engine loads by
// itself, in the order in which they take effect, and the others.
func tfvarsNames(dir string) (loaded, others []string, err error) {
	entries, err := os.ReadDir(dir)
	var first, auto []string
	for _, entry := range entries {
		name := entry.Name()
		switch stem := strings.TrimSuffix(name, ".json"); {
		case !strings.HasSuffix(stem, ".tfvars") || name == VariablesFile || regularSize(filepath.Join(dir, name)) == 0:
		case stem == "terraform.tfvars":
			first = append(first, name)
		case strings.HasSuffix(stem, ".auto.tfvars"):
			auto = append(auto, name)
		case !isLitter(name):
			others = append(others, name)
		}
	}
	return slices.Concat(first, auto), others, err
}

// UnloadedTFVars lists the .tfvars and .tfvars.json files in dir that the engine
// does not load by itself. Empty and hidden files are left out.
func UnloadedTFVars(dir string) []string {
	_, others, _ := tfvarsNames(dir) // Load has reported a directory that cannot be read.
	return others
}

func readTFVars(dir, file string) (src []byte, attrs hcl.Attributes, err error) {
	if src, err = readFile(dir, file, oneText.bytes); err != nil {
		return nil, nil, err
	}
	body, err := parse(src, file)
	if err != nil {
		return nil, nil, err
	}
	attrs, diags := body.JustAttributes()
	return src, attrs, syntaxError(file, diags)
}

// YieldTFVars removes the named variables from the files that the engine loads
// by itself, which would otherwise win over TF_VAR_NAME. It changes dir, but
// nothing that a link in dir points to.
func YieldTFVars(dir string, names []string) ([]Yield, error) {
	files, _, err := tfvarsNames(dir)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	names = sortedSet(slices.Clone(names))
	var yields []Yield
	for _, file := range files {
		removed, err := removeVariables(dir, file, names)
		if err != nil {
			return nil, err
		}
		for _, attr := range removed {
			yields = append(yields, Yield{File: file, Variable: attr.Name})
		}
	}
	return yields, nil
}

func removeVariables(dir, file string, names []string) (removed []*hcl.Attribute, err error) {
	src, attrs, err := readTFVars(dir, file)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if attr := attrs[name]; attr != nil {
			removed = append(removed, attr)
			delete(attrs, name)
		}
	}
	if len(removed) == 0 {
		return nil, nil
	}
	path := filepath.Join(dir, file)
	if !isJSON(file) {
		return removed, replaceFile(path, blankOut(src, removed))
	}
	kept := map[string]json.RawMessage{}
	for name, attr := range attrs {
		kept[name] = attr.Expr.Range().SliceBytes(src)
	}
	if src, err = json.Marshal(kept); err != nil {
		return nil, fmt.Errorf("rewriting %q: %w", file, err)
	}
	return removed, replaceFile(path, src)
}

// blankOut leaves every other byte where it was, so that the engine's
// diagnostics still name the right lines.
func blankOut(src []byte, attrs []*hcl.Attribute) []byte {
	src = bytes.Clone(src)
	for _, attr := range attrs {
		for i := attr.Range.Start.Byte; i < attr.Range.End.Byte; i++ {
			if src[i] != '\n' {
				src[i] = ' '
			}
		}
	}
	return src
}

// WriteVariables gives values to the engine through a file in dir, with the
// meaning that they have in TF_VAR_NAME. As there, one that is not declared is
// ignored. Call [YieldTFVars] for the same names first. No error quotes a value.
func WriteVariables(dir string, values map[string]string, declared map[string]Variable) error {
	attrs := map[string]hclwrite.Tokens{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variable, ok := declared[name]
		switch {
		case !ok:
		case len(values[name]) > oneText.bytes:
			return fmt.Errorf("the value of variable %q has %s", name, moreBytesThan(oneText.bytes))
		case !utf8.ValidString(values[name]):
			return fmt.Errorf("the value of variable %q is not valid UTF-8", name)
		case variable.Literal:
			attrs[name] = stringTokens(values[name])
		default:
			tokens, err := constantTokens(values[name])
			if errors.Is(err, errLimit) {
				return fmt.Errorf("the value of variable %q cannot be used: %w", name, err)
			} else if err != nil {
				return fmt.Errorf("the type of variable %q calls for a constant in HCL or JSON, but its value is none: %w", name, err)
			}
			attrs[name] = tokens
		}
	}
	if len(attrs) == 0 {
		return nil
	}
	return replaceFile(filepath.Join(dir, VariablesFile), attributesFile(attrs))
}

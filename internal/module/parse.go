package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// SyntaxError is a file that is not valid HCL or JSON.
type SyntaxError struct {
	File    string // relative to the module
	Line    int
	Message string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// syntaxError returns the first error in diags, or nil.
func syntaxError(file string, diags hcl.Diagnostics) error {
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError {
			continue
		}
		err := &SyntaxError{File: file, Line: 1, Message: diag.Summary + ": " + diag.Detail}
		if diag.Subject != nil {
			err.Line = diag.Subject.Start.Line
		}
		return err
	}
	return nil
}

func parse(src []byte, name string) (hcl.Body, error) {
	if strings.HasSuffix(name, ".json") {
		return parseJSON(src, name)
	}
	if nestsTooDeeply(src) {
		return nil, &SyntaxError{File: name, Line: 1, Message: "the file is nested too deeply"}
	}
	file, diags := hclsyntax.ParseConfig(src, name, hcl.InitialPos)
	return file.Body, syntaxError(name, diags)
}

func parseJSON(src []byte, name string) (hcl.Body, error) {
	// Unlike HCL's parser, this one bounds its depth and quotes no word of the file.
	if invalid, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(src, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(src[:invalid.Offset], []byte("\n"))
		return nil, &SyntaxError{File: name, Line: line, Message: "not valid JSON: " + invalid.Error()}
	}
	file, diags := hcljson.Parse(src, name)
	return file.Body, syntaxError(name, diags)
}

// nestsTooDeeply protects the host: the parser recurses, and Go cannot recover
// from a stack overflow.
func nestsTooDeeply(src []byte) bool {
	const deepest = 1000
	tokens, _ := hclsyntax.LexExpression(src, "", hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > deepest {
				return true
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		default:
		}
	}
	return false
}

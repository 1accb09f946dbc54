package module

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// The parser cuts a string at every $ and %, and joins the pieces in quadratic
// time. Written as code points, they leave it in one piece.
var templateSigns = strings.NewReplacer("$${", `\u0024{`, "%%{", `\u0025{`, "$", `\u0024`, "%", `\u0025`)

func stringTokens(value string) hclwrite.Tokens {
	tokens := hclwrite.TokensForValue(cty.StringVal(value))
	for _, token := range tokens {
		token.Bytes = []byte(templateSigns.Replace(string(token.Bytes)))
	}
	return tokens
}

// constantTokens checks that src is one constant expression, and returns it as
// typed, which keeps its exact meaning. The error does not quote src.
func constantTokens(src string) (hclwrite.Tokens, error) {
	source := []byte(strings.TrimPrefix(src, "\ufeff"))
	if nestsTooDeeply(source) {
		return nil, errors.New("it is nested too deeply")
	}
	expr, diags := hclsyntax.ParseExpression(source, "", hcl.InitialPos)
	if !diags.HasErrors() {
		_, diags = expr.Value(nil)
	}
	if diags.HasErrors() { // the detail may quote
		return nil, errors.New(strings.ToLower(diags[0].Summary))
	}
	// Line breaks mean nothing in a lone expression, nor between parentheses.
	return hclwrite.Tokens{
		{Type: hclsyntax.TokenOParen, Bytes: []byte("(")},
		{Type: hclsyntax.TokenQuotedLit, Bytes: source},
		{Type: hclsyntax.TokenNewline, Bytes: []byte("\n")},
		{Type: hclsyntax.TokenCParen, Bytes: []byte(")")},
	}, nil
}

func attributesFile(attrs map[string]hclwrite.Tokens) []byte {
	file := hclwrite.NewEmptyFile()
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		file.Body().SetAttributeRaw(name, attrs[name])
	}
	return file.Bytes()
}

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
	ctyjson "github.com/zclconf/go-cty/cty/json"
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

// parseConstant reads src as one constant expression. The error does not quote it.
func parseConstant(src string) (value cty.Value, err error) {
	if nestsTooDeeply([]byte(src)) {
		return value, errors.New("it is nested too deeply")
	}
	expr, diags := hclsyntax.ParseExpression([]byte(src), "", hcl.InitialPos)
	if !diags.HasErrors() {
		value, diags = expr.Value(nil)
	}
	if diags.HasErrors() { // the detail may quote
		return value, errors.New(strings.ToLower(diags[0].Summary))
	}
	return value, nil
}

// Structure returns, as JSON, what the engine makes of text as the value of v.
// It is false if the engine takes the text as it is, or will refuse it.
func (v Variable) Structure(text string) (string, bool) {
	if v.Literal {
		return "", false
	}
	value, err := parseConstant(text)
	if err != nil {
		return "", false
	}
	document, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	return string(document), err == nil
}

// constantTokens checks that src is one constant expression, and returns it as
// typed, which keeps its exact meaning.
func constantTokens(src string) (hclwrite.Tokens, error) {
	src = strings.TrimPrefix(src, "\ufeff")
	if _, err := parseConstant(src); err != nil {
		return nil, err
	}
	// Line breaks mean nothing in a lone expression, nor between parentheses.
	return hclwrite.Tokens{
		{Type: hclsyntax.TokenOParen, Bytes: []byte("(")},
		{Type: hclsyntax.TokenQuotedLit, Bytes: []byte(src)},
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

package module

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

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

// Structure returns, as JSON, what the engine makes of text as the value of v. Of a value
// that is computed, it lists the strings. It is false if the engine takes the text as it
// is, or will refuse it.
func (v Variable) Structure(text string) (string, bool) {
	if v.Literal {
		return "", false
	}
	expr, err := parseValue(text)
	if err != nil || checkConstant(expr) != nil {
		return "", false
	}
	var document []byte
	if hasNode(expr, computes) {
		document, err = json.Marshal(appendStrings([]string{}, expr))
	} else {
		document, err = ctyjson.SimpleJSONValue{Value: literal(expr)}.MarshalJSON()
	}
	return string(document), err == nil
}

// checkConstant refuses what the engine has no context for in a value.
func checkConstant(expr hclsyntax.Expression) error {
	if len(expr.Variables()) > 0 {
		return errors.New("variables not allowed")
	}
	if hasNode(expr, func(node hclsyntax.Node) bool { _, call := node.(*hclsyntax.FunctionCallExpr); return call }) {
		return errors.New("function calls not allowed")
	}
	return nil
}

// mostCheckedTokens bounds the memory that is spent only for the sake of a better message.
const mostCheckedTokens = 100_000

// constantTokens checks that src, which is valid UTF-8, is one constant expression, and returns
// it as typed, which keeps its exact meaning. Of a large one it checks only that nothing
// in it reaches past its end. The engine judges the rest.
func constantTokens(src string) (hclwrite.Tokens, error) {
	src = string(decodeText([]byte(src))) // The engine allows a byte order mark before a value, but not inside a file.
	measured, err := admitValue(src)
	if err == nil && measured.tokens <= mostCheckedTokens {
		var expr hclsyntax.Expression
		if expr, err = parseValue(src); err == nil {
			err = checkConstant(expr)
		}
	}
	if err != nil {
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

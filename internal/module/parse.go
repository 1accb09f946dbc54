package module

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// SyntaxError is a file that is not valid HCL or JSON, or is past a limit.
type SyntaxError struct {
	File    string // relative to the module
	Line    int    // 0 for the file as a whole
	Message string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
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

func errorAt(name string, src []byte, offset int, message string) error {
	return &SyntaxError{File: name, Line: 1 + bytes.Count(src[:offset], []byte("\n")), Message: message}
}

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// parse reads a file in the syntax that its name calls for.
func parse(src []byte, name string) (hcl.Body, error) {
	measured, err := admitFile(src, name)
	if err != nil {
		return nil, err
	}
	if isJSON(name) {
		file, diags := hcljson.Parse(src, name)
		return file.Body, syntaxError(name, diags)
	}
	// Of a broken file this is the start, which is enough for the parser to name the first error.
	file, diags := hclsyntax.ParseConfig(src[:measured.end], name, hcl.InitialPos)
	if measured.broken && !diags.HasErrors() {
		return nil, errorAt(name, src, measured.end, "not valid HCL in UTF-8")
	}
	return file.Body, syntaxError(name, diags)
}

// admitFile refuses a file that is past a limit, one in JSON that is not valid, and one that HCL would misread.
func admitFile(src []byte, name string) (m measurement, err error) {
	if isJSON(name) {
		_, ext := splitConfigName(filepath.Base(name), true)
		m = measureJSON(src, ext != "")
	} else {
		m = measureCode(src, inFile)
	}
	if m.excess != "" {
		return m, errorAt(name, src, m.end, "the file has "+m.excess)
	} else if excess := (size{bytes: len(src), tokens: m.tokens}).excess(oneText); excess != "" {
		return m, &SyntaxError{File: name, Message: "the file has " + excess + "; split it, or move its data to a file that the module reads"}
	} else if isJSON(name) {
		return m, checkJSON(src, name, m)
	} else if !bytes.Contains(src, []byte("\n")) && bytes.Contains(bytes.TrimSpace(src), []byte("\r")) {
		// If it starts with a comment, the engine would silently take all of it for that comment.
		return m, errorAt(name, src, 0, "its lines end in CR alone, which HCL does not take for a line break; save it with LF or CRLF")
	}
	return m, nil
}

// checkJSON, unlike HCL's parser, quotes no word of the file.
func checkJSON(src []byte, name string, m measurement) error {
	invalid, isInvalid := errors.AsType[*json.SyntaxError](json.Unmarshal(src, new(json.RawMessage)))
	switch {
	case !utf8.Valid(src) || isInvalid && len(src) > 0 && src[0] >= utf8.RuneSelf:
		return errorAt(name, src, 0, "not valid JSON: the engines read only UTF-8 without a byte order mark")
	case isInvalid:
		return errorAt(name, src, int(invalid.Offset), "not valid JSON: "+invalid.Error())
	case m.broken:
		return errorAt(name, src, m.end, `the engines misread a sign in this string; write it as a \u escape`)
	}
	return nil
}

// errLimit is in the error for a value that is past a limit.
var errLimit = errors.New("it has")

// admitValue refuses a value that is past a limit of size or depth, or whose brackets,
// quotes and comments are not all closed. The error does not quote it.
func admitValue(src string) (measurement, error) {
	if len(src) > oneText.bytes {
		return measurement{}, fmt.Errorf("%w %s", errLimit, moreBytesThan(oneText.bytes))
	}
	m := measureCode([]byte(src), inValue)
	if m.excess != "" {
		return m, fmt.Errorf("%w %s", errLimit, m.excess)
	} else if m.broken {
		return m, errors.New("a bracket, quote or comment is not closed as it was opened")
	}
	return m, nil
}

// parseValue reads src as one expression. The error does not quote it.
func parseValue(src string) (hclsyntax.Expression, error) {
	m, err := admitValue(src)
	if err != nil {
		return nil, err
	} else if excess := (size{tokens: m.tokens}).excess(oneText); excess != "" {
		return nil, fmt.Errorf("%w %s", errLimit, excess)
	}
	expr, diags := hclsyntax.ParseExpression([]byte(src), "", hcl.InitialPos)
	if diags.HasErrors() { // The detail may quote.
		return nil, errors.New(strings.ToLower(diags[0].Summary))
	}
	return expr, nil
}

func isTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "%{")
}

// parseTemplate is nil for a template that is broken or past a limit.
func parseTemplate(src string) hclsyntax.Expression {
	if m := measureTemplate([]byte(src)); m.stopped() || m.tokens > oneText.tokens {
		return nil
	}
	if template, diags := hclsyntax.ParseTemplate([]byte(src), "", hcl.InitialPos); !diags.HasErrors() {
		return template
	}
	return nil
}

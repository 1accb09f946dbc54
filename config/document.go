package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a file as UTF-8, or as what its byte-order mark says.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsRune(line, 0) {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, i+1)
		}
	}
	return data, nil
}

// readDocument parses a file that holds one YAML or JSON document. An empty file gives null.
func readDocument(path string) (*yaml.Node, error) {
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	if json.Valid(data) {
		return parseJSON(data)
	}
	found := &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, syntaxError(path, data, err)
		case isNull(document.Content[0]): // a stray ---
		case isNull(found):
			found = document.Content[0]
		default:
			return nil, fmt.Errorf("%s:%d: a second document starts here; the file must hold only one", path, document.Line)
		}
	}
}

// syntaxError adds the likely cause, which the parser's words rarely name.
func syntaxError(path string, data []byte, err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if located, ok := strings.CutPrefix(problem, "line "); ok {
		var line string
		line, problem, _ = strings.Cut(located, ": ")
		path += ":" + line
	}
	advice := "check the indentation, and quote a value that starts with a sign such as { or *"
	for i, line := range slices.Backward(strings.Split(string(data), "\n")) {
		switch start := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(start, "\t"):
			advice = fmt.Sprintf("line %d is indented with a tab, where YAML needs spaces", i+1)
		case strings.HasPrefix(line, "```"):
			advice = fmt.Sprintf("line %d is a Markdown fence; remove it", i+1)
		case strings.Contains(line, "\u00a0"):
			advice = fmt.Sprintf("line %d has a no-break space, which YAML does not take for a space", i+1)
		}
	}
	return fmt.Errorf("%s: not valid YAML: %s; %s", path, problem, advice)
}

const nullTag = "!!null"

func isNull(n *yaml.Node) bool { return n.ShortTag() == nullTag }

// parseJSON exists because the YAML parser refuses some JSON, such as the
// surrogate pairs in which most encoders write an emoji.
func parseJSON(data []byte) (*yaml.Node, error) {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	open := []*yaml.Node{{}}
	for line, offset := 1, int64(0); ; offset = tokens.InputOffset() {
		token, err := tokens.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		} else if err != nil {
			return nil, err
		}
		line += bytes.Count(data[offset:tokens.InputOffset()], []byte("\n"))
		node, parent := &yaml.Node{Line: line}, open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Kind, node.Tag = yaml.ScalarNode, nullTag
		default:
			node.Kind, node.Tag, node.Value = yaml.ScalarNode, "!!str", fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, node)
	}
}

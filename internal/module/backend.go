package module

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// BackendSettings returns an .hcl file for -backend-config. Dotted keys nest.
// A value that is a constant HCL object or list is written as such, unless
// isText (which may be nil) is true of its key. Any other value is a string.
func BackendSettings(settings map[string]string, isText func(key string) bool) ([]byte, error) {
	root := &setting{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if len(key) > longestWord {
			return nil, fmt.Errorf("the name of backend setting %.40q... has %s", key, moreThan(longestWord, "characters"))
		}
		path, value := strings.Split(key, "."), settings[key]
		if !hclsyntax.ValidIdentifier(path[0]) || slices.Contains(path, "") {
			return nil, fmt.Errorf("%q is not the name of a backend setting", key)
		}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("backend setting %q is not valid UTF-8", key)
		}
		node := root
		for i, name := range path {
			if node.value != nil { // a parent sorts before its children
				return nil, fmt.Errorf("backend settings %q and %q conflict: set the whole or its parts", strings.Join(path[:i], "."), key)
			}
			node = node.child(name)
		}
		var err error
		if node.value, err = settingValue(value, isText != nil && isText(key)); err != nil {
			return nil, fmt.Errorf("backend setting %q cannot be used: %w", key, err)
		}
	}
	attrs := map[string]hclwrite.Tokens{}
	for name, node := range root.children {
		attrs[name] = node.tokens()
	}
	return attributesFile(attrs), nil
}

func settingValue(value string, isText bool) (hclwrite.Tokens, error) {
	if len(value) > largestSetting {
		return nil, fmt.Errorf("%w %s", errLimit, moreBytesThan(largestSetting))
	}
	trimmed := strings.TrimSpace(value)
	if !isText && (strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[")) {
		if tokens, err := constantTokens(value); err == nil || errors.Is(err, errLimit) {
			return tokens, err
		}
	}
	return stringTokens(value), nil
}

// setting has either a value or children.
type setting struct {
	value    hclwrite.Tokens
	children map[string]*setting
}

func (s *setting) child(name string) *setting {
	if s.children == nil {
		s.children = map[string]*setting{}
	}
	if s.children[name] == nil {
		s.children[name] = &setting{}
	}
	return s.children[name]
}

func (s *setting) tokens() hclwrite.Tokens {
	if s.value != nil {
		return s.value
	}
	var attrs []hclwrite.ObjectAttrTokens
	for _, name := range slices.Sorted(maps.Keys(s.children)) {
		attrs = append(attrs, hclwrite.ObjectAttrTokens{Name: stringTokens(name), Value: s.children[name].tokens()})
	}
	return hclwrite.TokensForObject(attrs)
}

// Package pattern matches resource addresses against patterns in which * stands
// for anything, and every other character for itself.
package pattern

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// quotedKey includes the brackets, or the * that stands for one. By quotes
// alone, x["a*, y["b* would be one pattern that matches nothing.
var quotedKey = regexp.MustCompile(`[\[*]"(?:[^"\\]|\\.)*"[\]*]`)

// Split reads a comma-separated list. A comma in a quoted instance key stays.
func Split(list string) []string {
	var patterns []string
	start := 0
	for _, end := range append(outsideKeys(list, ","), len(list)) {
		if p := strings.TrimSpace(list[start:end]); p != "" {
			patterns = append(patterns, p)
		}
		start = end + 1
	}
	return patterns
}

// WellFormed reports whether p could match an address. One that cannot is a
// typing mistake, such as a missing comma, and would silently protect nothing.
func WellFormed(p string) bool {
	if !strings.Contains(p, "*") {
		if _, faults := hclsyntax.ParseTraversalAbs([]byte(p), "", hcl.InitialPos); faults.HasErrors() {
			return false
		}
	}
	closed := len(outsideKeys(p, `"`)) == 0 || strings.HasSuffix(p, "*")
	return closed && strings.ContainsAny(p, ".*") && len(outsideKeys(p, " \t\r\n,;'")) == 0
}

// Glob reports whether the whole of text matches p.
func Glob(p, text string) bool {
	parts := strings.Split(p, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}

// Covers reports whether a pattern names the object at address, the resource of
// which it is an instance, or a module that holds it. A pattern may leave out
// the instance key of any module on the way.
func Covers(patterns []string, address string) bool {
	if len(patterns) == 0 {
		return false
	}
	names := names(address)
	return slices.ContainsFunc(patterns, func(p string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return Glob(p, name) })
	})
}

// names lists every way to name an object, or something that holds it.
func names(address string) []string {
	var steps []string
	start := 0
	for _, end := range append(outsideKeys(address, "."), len(address)) {
		steps, start = append(steps, address[start:end]), end+1
	}
	var all []string
	parents := []string{""}
	for len(steps) > 0 {
		n := len(steps)
		if steps[0] == "module" && n > 2 {
			n = 2
		}
		keyed := strings.Join(steps[:n], ".")
		bare, _, _ := strings.Cut(keyed, "[")
		var next []string
		for _, parent := range parents {
			for _, step := range slices.Compact([]string{keyed, bare}) {
				all, next = append(all, parent+step), append(next, parent+step+".")
			}
		}
		parents, steps = next, steps[n:]
	}
	return all
}

// outsideKeys returns the positions of the bytes of set that are in no quoted instance key.
func outsideKeys(text, set string) []int {
	var positions []int
	blanked := quotedKey.ReplaceAllStringFunc(text, func(key string) string { return strings.Repeat("_", len(key)) })
	for i := range len(blanked) {
		if strings.IndexByte(set, blanked[i]) >= 0 {
			positions = append(positions, i)
		}
	}
	return positions
}

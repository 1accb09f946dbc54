// Package mistake gathers all that is wrong with an input, to report it at once.
package mistake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

const (
	heading = "%d mistakes:"
	item    = "\n  "
	// limit keeps an input that is all wrong from costing more than a good one.
	limit = 1000
)

// A List holds each mistake once, in the order that they were found.
type List []string

// Add notes a mistake, unless the list is full.
func (l *List) Add(format string, args ...any) {
	if l.Full() {
		return
	}
	if text := fmt.Sprintf(format, args...); !slices.Contains(*l, text) {
		*l = append(*l, text)
	}
	if len(*l) == limit-1 {
		*l = append(*l, fmt.Sprintf("there may be more; at most %d are listed", limit))
	}
}

// Full reports whether looking for more mistakes is pointless.
func (l List) Full() bool { return len(l) >= limit }

// Message words the list for a terminal. It is empty if the list is.
func (l List) Message() string {
	if len(l) <= 1 {
		return redact.Printable(strings.Join(l, ""))
	}
	return redact.Printable(fmt.Sprintf(heading, len(l)) + item + strings.Join(l, item))
}

// Printable lists the mistakes without anything that a terminal would obey.
func (l List) Printable() []string {
	printable := make([]string, len(l))
	for i, text := range l {
		printable[i] = redact.Printable(text)
	}
	return printable
}

// Nearest returns the first of the known names that is fewest edits from what
// was typed, and how many those are. Without any names they are negative.
func Nearest(typed string, known []string) (name string, edits int) {
	// The distance costs the product of the lengths, and no name is long.
	head := func(s string) string { return s[:min(len(s), 100)] }
	edits = -1
	for _, candidate := range known {
		if n := levenshtein.Distance(head(typed), head(candidate), nil); edits < 0 || n < edits {
			name, edits = candidate, n
		}
	}
	return name, edits
}

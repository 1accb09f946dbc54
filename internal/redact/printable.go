package redact

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable makes s safe for a terminal. It spells out control characters, but
// for newline and tab, and those that reorder text, and repairs invalid UTF-8.
func Printable(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

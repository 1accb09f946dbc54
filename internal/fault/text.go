package fault

import (
	"fmt"
	"strings"
)

// Bounds on what one error quotes.
const (
	MostDiagnostics = 20
	longestDetail   = 4000
	mostDetailLines = 80
	mostListed      = 100
)

// Render returns the whole message, and the diagnostics that it quotes, all passed through clean.
func (e *Error) Render(clean func(string) string) (message string, quoted []Diagnostic) {
	var lines []string
	for _, d := range e.Diagnostics[:min(len(e.Diagnostics), MostDiagnostics)] {
		d = d.Cleaned(clean)
		quoted, lines = append(quoted, d), append(lines, d.Headline())
		for line := range strings.Lines(d.Detail) {
			if line = strings.TrimRight(line, " \n"); line != "" {
				lines = append(lines, "  "+line)
			}
		}
	}
	if more := len(e.Diagnostics) - MostDiagnostics; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more errors", more))
	}
	return strings.TrimSpace(clean(e.Message) + Indent(lines) + "\n" + clean(e.Advice)), quoted
}

// Cleaned cleans before it shortens, since half a secret would not be recognized.
func (d Diagnostic) Cleaned(clean func(string) string) Diagnostic {
	for _, text := range []*string{&d.Summary, &d.Detail, &d.Address, &d.File} {
		*text = shorten(clean(*text))
	}
	return d
}

// Headline is the diagnostic without its detail.
func (d Diagnostic) Headline() string {
	line := d.Summary
	if d.Address != "" {
		line = d.Address + ": " + line
	}
	if d.File != "" {
		line += fmt.Sprintf(" (%s:%d)", d.File, d.Line)
	}
	return line
}

// shorten keeps the start of a long text, and more of its end, where a script's failure is.
func shorten(text string) string {
	const gap = "\n[...]\n"
	if lines := strings.Split(text, "\n"); len(lines) > mostDetailLines {
		text = strings.Join(lines[:mostDetailLines/4], "\n") + gap + strings.Join(lines[len(lines)-mostDetailLines/4*3:], "\n")
	}
	if len(text) > longestDetail {
		text = strings.ToValidUTF8(text[:longestDetail/4]+gap+text[len(text)-longestDetail/4*3:], "")
	}
	return text
}

// Indent sets lines below a message.
func Indent(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// Listing is [Indent] for a list that may be very long.
func Listing(lines []string) string {
	if more := len(lines) - mostListed; more > 0 {
		lines = append(lines[:mostListed:mostListed], fmt.Sprintf("and %d more", more))
	}
	return Indent(lines)
}

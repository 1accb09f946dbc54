package summary

import (
	"math"
	"strings"
	"unicode/utf8"
)

const (
	columns = 80
	// widestName keeps one long address from pushing all notes aside.
	widestName = 45
)

// Text is the summary for a terminal. It is never cut, and leaves the errors'
// messages to the caller, who has them as an error.
func (s Summary) Text() string {
	head := append([]string{s.headline()}, s.facts(asTyped, math.MaxInt)...)
	paragraphs := []string{strings.Join(head, "\n") + "\n"}
	for _, g := range s.groups() {
		paragraphs = append(paragraphs, g.text())
	}
	if len(s.Warnings) > 0 {
		var b strings.Builder
		b.WriteString(amount(len(s.Warnings), "warning") + ":\n")
		for _, r := range remarks(s.Warnings) {
			if b.WriteString("  " + r.text + "\n"); len(r.hosts) > 0 {
				b.WriteString("    on " + strings.Join(r.hosts, ", ") + "\n")
			}
		}
		paragraphs = append(paragraphs, b.String())
	}
	return strings.Join(paragraphs, "\n")
}

func asTyped(text string) string { return text }

func (g *group) text() string {
	var b strings.Builder
	b.WriteString(wrapHosts(g.hosts, g.verdict) + "\n")
	width := 0
	for _, l := range g.lines {
		if own := utf8.RuneCountInString(l.name); l.note != "" && own <= widestName {
			width = max(width, own)
		}
	}
	for _, l := range g.lines {
		b.WriteString("  " + l.format(width) + "\n")
	}
	if g.diff != "" {
		b.WriteString("\n")
		// Indented by four, no line of a value can pass for one of the lines above.
		for line := range strings.SplitSeq(g.diff, "\n") {
			if line != "" {
				b.WriteString("    " + line)
			}
			b.WriteString("\n")
		}
	}
	return b.String()
}

// wrapHosts writes "a, b: verdict" within the columns, as far as the names allow.
func wrapHosts(hosts []string, verdict string) string {
	if len(hosts) == 1 {
		return hosts[0] + ": " + verdict
	}
	var lines []string
	line := ""
	add := func(word string) {
		if line != "" && len(line)+len(word) >= columns {
			lines, line = append(lines, line), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	last := len(hosts) - 1
	for _, host := range hosts[:last] {
		add(host + ",")
	}
	add(hosts[last] + ":")
	add(verdict)
	return strings.Join(append(lines, line), "\n")
}

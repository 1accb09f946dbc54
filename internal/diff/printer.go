package diff

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// These keep a diff's size in proportion to the plan's.
const (
	deepestIndent = 24 // Below it, JSON in a string is not decoded either.
	widestLabel   = 40
)

const forcesReplacement = " # forces replacement"

// A printer lays values out. It asks its censor about each before it looks inside.
type printer struct {
	*censor
	text strings.Builder
}

// A place is where a value stands: how deep, and what comes before and after it.
type place struct {
	depth      int
	label, end string
}

func (at place) item() place { return place{depth: at.depth + 1, end: ","} }

func (at place) member(key string, width int) place {
	return place{depth: at.depth + 1, label: label(key, width)}
}

func (at place) followedBy(text string) place { return place{at.depth, at.label, text + at.end} }

func label(name string, width int) string { return fmt.Sprintf("%-*s = ", width, name) }

func widthOf(names []string) (width int) {
	for _, name := range names {
		if own := utf8.RuneCountInString(name); own <= widestLabel {
			width = max(width, own)
		}
	}
	return width
}

func (p *printer) line(depth int, sign string, parts ...string) {
	fmt.Fprintf(&p.text, "%*s %s\n", 4*min(depth, deepestIndent)+3, sign, strings.Join(parts, ""))
}

func (p *printer) paragraph() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

func (p *printer) remark(depth int, text string) { p.line(depth, "", "# ", text) }

func (p *printer) unchanged(depth, n int, noun string) {
	if n == 1 {
		p.remark(depth, "(1 unchanged "+noun+" hidden)")
	} else if n > 1 {
		p.remark(depth, fmt.Sprintf("(%d unchanged %ss hidden)", n, noun))
	}
}

// key spells a member's name.
func (p *printer) key(key string) string {
	switch {
	case p.forbids(key):
		return sensitiveKey
	case hclsyntax.ValidIdentifier(key) && redact.Printable(key) == key:
		return key
	}
	return strconv.Quote(key)
}

func (v *value) standIn(text string) *value {
	return &value{kind: placeholder, text: text, forces: v.holdsForcing}
}

// spelled is a value that needs only one line.
func (v *value) spelled() string {
	switch v.kind {
	case text:
		return strconv.Quote(v.text)
	case list:
		return "[]"
	case object:
		return "{}"
	}
	return v.text
}

func (v *value) hasLines() bool { return v.is(text) && strings.Contains(v.text, "\n") }

func noteIf(forces bool) string {
	if forces {
		return forcesReplacement
	}
	return ""
}

// whole prints a value that is added, removed or kept as one, with that sign.
func (p *printer) whole(at place, sign string, v *value) {
	if p.hides(v) {
		v = v.standIn(sensitiveValue)
	}
	note, inner := noteIf(v.forces || v.holdsForcing), sign
	if sign == "~" { // It gives way to an unknown value.
		inner = "-"
	}
	if document := v.document(); document != nil && at.depth < deepestIndent {
		p.line(at.depth, sign, at.label, "jsonencode(", note)
		p.whole(place{depth: at.depth + 1}, inner, document)
		p.line(at.depth, "", ")", at.end)
		return
	}
	switch {
	case v.hasLines():
		p.line(at.depth, sign, at.label, "<<-EOT", note)
		for line := range strings.Lines(v.text) {
			p.line(at.depth+1, inner, redact.Printable(strings.TrimSuffix(line, "\n")))
		}
		p.line(at.depth, "", "EOT", at.end)
	case len(v.items) > 0:
		p.line(at.depth, sign, at.label, "[", note)
		for _, item := range v.items {
			p.whole(at.item(), inner, item)
		}
		p.line(at.depth, "", "]", at.end)
	case len(v.members) > 0:
		p.line(at.depth, sign, at.label, "{", note)
		p.wholeMembers(at, inner, v)
		p.line(at.depth, "", "}", at.end)
	default:
		p.line(at.depth, sign, at.label, v.spelled(), at.end, note)
	}
}

func (p *printer) wholeMembers(at place, sign string, v *value) {
	var names []string
	var members []*value
	for _, key := range v.keys() {
		if member := v.members[key]; !member.isNull() {
			names, members = append(names, p.key(key)), append(members, member)
		}
	}
	width := widthOf(names)
	for i, member := range members {
		p.whole(at.member(names[i], width), sign, member)
	}
}

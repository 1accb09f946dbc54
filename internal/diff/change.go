package diff

import (
	"slices"
	"strings"
)

// identifiers say which item of a list it is that changes, so they show even if they stay.
var identifiers = []string{"Sid", "key", "name"}

// change prints how one value becomes another.
func (p *printer) change(at place, c pair) {
	note := noteIf(c.either(func(v *value) bool { return v.forces }))
	switch {
	case c.before.isNull() && c.after != nil:
		p.whole(at, "+", c.after)
	case c.after.isNull():
		p.whole(at.followedBy(" -> null"), "-", p.alone(c.before))
	case c.before.sensitive || p.hides(c.after):
		p.whole(at, "~", c.after.standIn(sensitiveValue))
	case c.after.is(unknown):
		p.whole(at.followedBy(" -> "+c.after.text), "~", p.alone(c.before))
	case c.both(object):
		p.line(at.depth, "~", at.label, "{", note)
		p.members(at, c)
		p.line(at.depth, "", "}", at.end)
	case c.both(list):
		p.line(at.depth, "~", at.label, "[", note)
		p.items(at, c)
		p.line(at.depth, "", "]", at.end)
	case p.hides(c.before):
		p.swap(at, pair{c.before.standIn(sensitiveValue), c.after})
	case !c.vouches():
		p.swap(at, pair{p.alone(c.before), c.after})
	case c.both(text):
		p.texts(at, c, note)
	default:
		p.swap(at, c)
	}
}

// vouches reports whether the new value, which is not hidden, takes the old one's place.
// Many providers write an empty string for a value that is not set.
func (p pair) vouches() bool {
	isSimple := func(v *value) bool { return v.is(text) || v.is(number) }
	return isSimple(p.before) && isSimple(p.after) && !p.after.isEmpty()
}

// alone is an old value as it may be shown without a new one beside it.
func (p *printer) alone(old *value) *value {
	if !p.hides(old) && p.mayBeEarlierSecret(old) {
		return old.standIn(earlierValue)
	}
	return old
}

// swap prints two values that have nothing in common.
func (p *printer) swap(at place, c pair) {
	if c.either(func(v *value) bool { return v.hasLines() || len(v.items)+len(v.members) > 0 || v.document() != nil }) {
		p.whole(at, "-", c.before)
		p.whole(at, "+", c.after)
		return
	}
	p.line(at.depth, "~", at.label, c.before.spelled(), " -> ", c.after.spelled(), at.end, noteIf(c.after.holdsForcing))
}

func (p *printer) texts(at place, c pair, note string) {
	// Documents that are the same differ in their layout, which only their text shows.
	if documents := (pair{c.before.document(), c.after.document()}); documents.before != nil && documents.after != nil && !documents.same() && at.depth < deepestIndent {
		p.line(at.depth, "~", at.label, "jsonencode(", note)
		p.change(place{depth: at.depth + 1}, documents)
		p.line(at.depth, "", ")", at.end)
		return
	}
	if !c.either((*value).hasLines) {
		p.line(at.depth, "~", at.label, c.before.spelled(), " -> ", c.after.spelled(), at.end, note)
		return
	}
	before, after := c.before.text, c.after.text
	if strings.HasSuffix(before, "\n") && strings.HasSuffix(after, "\n") {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	p.line(at.depth, "~", at.label, "<<-EOT", note)
	p.lines(at.depth+1, strings.Split(before, "\n"), strings.Split(after, "\n"))
	p.line(at.depth, "", "EOT", at.end)
}

func (p *printer) members(at place, c pair) {
	var names []string
	var members []pair
	unchanged := c.unchanged()
	for _, key := range c.keys() {
		name, member := p.key(key), c.member(key)
		if member.same() {
			if at.label != "" || !member.after.is(text) || !slices.Contains(identifiers, key) {
				continue
			}
			unchanged--
		}
		if member.after == nil && p.distrustsState {
			name = earlierKey
		}
		names, members = append(names, name), append(members, member)
	}
	width := widthOf(names)
	for i, member := range members {
		if member.same() {
			p.kept(at.member(names[i], width), member)
		} else {
			p.change(at.member(names[i], width), member)
		}
	}
	p.unchanged(at.depth+1, unchanged, "attribute")
}

// kept prints a value that does not change, for context.
func (p *printer) kept(at place, c pair) {
	if c.before.sensitive {
		c.after = c.after.standIn(sensitiveValue)
	}
	p.whole(at, "", c.after)
}

package redact

import (
	"cmp"
	"slices"
)

// maxLayers bounds how many encodings, one inside another, are undone.
const maxLayers = 6

// A span is a range of bytes, without its end.
type span struct{ start, end int }

type match struct {
	span
	certain bool
}

// A layer is a text, or what some decodings have made of it.
type layer struct {
	text    string
	depth   int
	encoded bool // base64 was one of them
}

type search struct {
	known *index
	// Most decodings commute, so many orders lead to one layer.
	done map[layer][]match
}

// search returns the matches in text, in order and apart from each other.
func (x *index) search(text string) []match {
	if len(x.needles) == 0 {
		return nil
	}
	s := search{known: x, done: map[layer][]match{}}
	return s.find(layer{text: text})
}

func (s search) find(l layer) []match {
	if found, ok := s.done[l]; ok {
		return found
	}
	found := slices.Concat(s.literal(l), s.rewrapped(l))
	if l.depth < maxLayers {
		found = slices.Concat(found, s.escaped(l), s.inBase64(l))
	}
	found = merge(found)
	s.done[l] = found
	return found
}

func (s search) literal(l layer) []match {
	var found []match
	for at, n := range s.known.occurrences(l.text) {
		text := l.text[at.start:at.end]
		tiny := shorter(text, tinyLength)
		switch {
		case n.encodedOnly && !l.encoded:
		case tiny && l.encoded: // any word, read as base64, may hold it
		case shorter(text, shortLength) && !isToken(l.text, at):
		default:
			found = append(found, match{at, n.certain && !tiny})
		}
	}
	return found
}

// rewrapped finds secrets whose line breaks and indentation have changed.
func (s search) rewrapped(l layer) []match {
	squeezed := layout.undo(l.text)
	if squeezed == l.text {
		return nil
	}
	var found []match
	for at, n := range s.known.occurrences(squeezed) {
		if !n.encodedOnly && !shorter(squeezed[at.start:at.end], shortLength) {
			found = append(found, match{at, n.certain})
		}
	}
	return layout.trace(l.text, found)
}

func (s search) escaped(l layer) []match {
	var found []match
	for _, e := range escapings {
		if plain := e.undo(l.text); plain != l.text {
			found = append(found, e.trace(l.text, s.find(layer{plain, l.depth + 1, l.encoded}))...)
		}
	}
	return found
}

func (s search) inBase64(l layer) []match {
	var found []match
	for run := range base64Runs(l.text) {
		// Whatever precedes the encoded text may look like base64 too.
		for skip := range 4 {
			inner := layer{run.decode(skip), l.depth + 1, true}
			look := s.literal
			if looksLikeText(inner.text) {
				look = s.find
			}
			for _, m := range look(inner) {
				found = append(found, match{run.trace(skip, m.span), m.certain})
			}
		}
	}
	return found
}

// merge sorts matches and joins those that overlap or touch.
func merge(found []match) []match {
	slices.SortFunc(found, func(a, b match) int { return cmp.Compare(a.start, b.start) })
	merged := found[:0]
	for _, m := range found {
		if last := len(merged) - 1; last >= 0 && m.start <= merged[last].end {
			merged[last].end = max(merged[last].end, m.end)
			merged[last].certain = merged[last].certain || m.certain
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

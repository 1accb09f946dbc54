package redact

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Needles with fewer characters match only as a whole token.
	shortLength = 6
	// Needles with fewer characters turn up by chance even as a token.
	tinyLength = 4

	headSize   = 4
	filterBits = 18
)

// A needle describes a string to look for.
type needle struct {
	// certain is false for what is worth hiding but proves nothing.
	certain bool
	// encodedOnly marks a piece of a secret, which counts only inside base64.
	encodedOnly bool
}

// An index finds any number of needles in one pass, and grows without being rebuilt.
type index struct {
	needles  map[string]needle
	lengths  map[uint32][]int // of the needles, by the hash of their head
	filter   [1 << filterBits / 64]uint64
	headless []string // needles too short to have a head
}

func (x *index) add(text string, n needle) {
	if x.needles == nil {
		x.needles, x.lengths = map[string]needle{}, map[uint32][]int{}
	}
	if old, ok := x.needles[text]; ok {
		x.needles[text] = needle{old.certain || n.certain, old.encodedOnly && n.encodedOnly}
		return
	}
	x.needles[text] = n
	if len(text) < headSize {
		x.headless = append(x.headless, text)
		return
	}
	head := hashHead(text)
	x.filter[head/64] |= 1 << (head % 64)
	if !slices.Contains(x.lengths[head], len(text)) {
		x.lengths[head] = append(x.lengths[head], len(text))
	}
}

func hashHead(s string) uint32 {
	const goldenRatio = 0x9E3779B1
	head := uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
	return head * goldenRatio >> (32 - filterBits)
}

// occurrences yields every place where a needle stands in text, overlapping or not.
func (x *index) occurrences(text string) iter.Seq2[span, needle] {
	return func(yield func(span, needle) bool) {
		for i := 0; i+headSize <= len(text); i++ {
			head := hashHead(text[i:])
			if x.filter[head/64]&(1<<(head%64)) == 0 {
				continue
			}
			for _, length := range x.lengths[head] {
				if i+length > len(text) {
					continue
				}
				if n, ok := x.needles[text[i:i+length]]; ok && !yield(span{i, i + length}, n) {
					return
				}
			}
		}
		for _, tiny := range x.headless {
			for from := 0; ; from++ {
				skipped := strings.Index(text[from:], tiny)
				if skipped < 0 {
					break
				}
				from += skipped
				if !yield(span{from, from + len(tiny)}, x.needles[tiny]) {
					return
				}
			}
		}
	}
}

func shorter(s string, characters int) bool {
	return len(s) < characters*utf8.UTFMax && utf8.RuneCountInString(s) < characters
}

// isToken reports whether no word of text runs across either end of at.
func isToken(text string, at span) bool {
	return !insideWord(text, at.start) && !insideWord(text, at.end)
}

func insideWord(text string, i int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:i])
	after, _ := utf8.DecodeRuneInString(text[i:])
	return isWordCharacter(before) && isWordCharacter(after)
}

func isWordCharacter(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

package pattern

import (
	"slices"
	"strings"
)

// Covers reports whether a pattern names the object at address, the resource of
// which it is an instance, or a module that holds it. A pattern may leave out
// the instance key of any module on the way, and spell a key in any way.
func Covers(patterns []string, address string) bool {
	if len(patterns) == 0 {
		return false
	}
	steps := steps(address)
	return slices.ContainsFunc(patterns, func(p string) bool { return compile(p).covers(steps) })
}

// A step is a module call or a resource, with its instance key and without.
type step struct{ keyed, bare string }

func steps(address string) []step {
	var words []string
	start := 0
	for _, end := range append(outsideKeys(address, "."), len(address)) {
		words, start = append(words, address[start:end]), end+1
	}
	var all []step
	for len(words) > 0 {
		n := len(words)
		if words[0] == "module" && n > 2 {
			n = 2
		}
		keyed := respell(strings.Join(words[:n], "."))
		bare, _, _ := strings.Cut(keyed, "[")
		all, words = append(all, step{keyed, bare}), words[n:]
	}
	return all
}

// A matcher is a pattern's characters. It follows all ways to write an address at
// once, since their number doubles with each module.
type matcher []rune

const wildcard = -1

func compile(p string) matcher {
	var m matcher
	for part := range strings.SplitSeq(p, "*") {
		m = append(append(m, wildcard), []rune(respell(part))...)
	}
	return m[1:]
}

func (m matcher) covers(steps []step) bool {
	positions := m.reach(nil, 0)
	for _, s := range steps {
		positions = slices.Concat(m.read(positions, s.keyed), m.read(positions, s.bare))
		if slices.Contains(positions, len(m)) {
			return true
		}
		slices.Sort(positions)
		positions = m.read(positions, ".")
	}
	return false
}

// read returns the positions in m to which text leads from those given. Both are sorted.
func (m matcher) read(positions []int, text string) []int {
	positions = slices.Clone(positions)
	var next []int
	for _, r := range text {
		for _, at := range positions {
			if at < len(m) && m[at] == wildcard {
				next = m.reach(next, at)
			} else if at < len(m) && m[at] == r {
				next = m.reach(next, at+1)
			}
		}
		positions, next = next, positions[:0]
	}
	return positions
}

// reach adds a position, and those behind wildcards that match nothing.
func (m matcher) reach(positions []int, at int) []int {
	if len(positions) > 0 && at <= positions[len(positions)-1] {
		return positions
	}
	for ; at < len(m) && m[at] == wildcard; at++ {
		positions = append(positions, at)
	}
	return append(positions, at)
}

package diff

import (
	"encoding/json"
	"slices"
)

// A pair is what stands in one place before and after a change.
type pair struct{ before, after *value }

func (p pair) both(k kind) bool { return p.before.is(k) && p.after.is(k) }

func (p pair) either(has func(*value) bool) bool {
	return p.before != nil && has(p.before) || p.after != nil && has(p.after)
}

func (p pair) same() bool {
	if p.before == nil || p.after == nil {
		return p.before == p.after
	}
	return p.before.hash == p.after.hash
}

func (p pair) member(key string) pair { return pair{p.before.member(key), p.after.member(key)} }

func (p pair) keys() []string {
	keys := append(p.before.keys(), p.after.keys()...)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// changed names the attributes that differ. One that is null is as good as absent.
func (p pair) changed() []string {
	return slices.DeleteFunc(p.keys(), func(key string) bool {
		m := p.member(key)
		return m.same() || m.before.isNull() && m.after.isNull()
	})
}

// remarked names the attributes that become sensitive or cease to be, and keep their value.
func (p pair) remarked() []string {
	return slices.DeleteFunc(p.keys(), func(key string) bool {
		m := p.member(key)
		return !m.same() || m.before.isNull() || m.before.sensitiveParts() == m.after.sensitiveParts()
	})
}

func (v *value) sensitiveParts() (n int) {
	for part := range v.all() {
		if part.sensitive {
			n++
		}
	}
	return n
}

// onlyItem looks inside a block that occurs once, which the plan has as a list of one.
func (p pair) onlyItem() (item pair, ok bool) {
	if !p.both(list) || len(p.before.items) != 1 || len(p.after.items) != 1 {
		return pair{}, false
	}
	return pair{p.before.items[0], p.after.items[0]}, true
}

// force marks what forces a replacement. It stops at a longer list, whose items
// a diff pairs by content and not by index.
func (p pair) force(path []json.RawMessage) {
	var inner pair
	if len(path) > 0 {
		var key string
		if inner, _ = p.onlyItem(); p.both(object) && json.Unmarshal(path[0], &key) == nil {
			inner = p.member(key)
		}
	}
	for _, v := range []*value{p.before, p.after} {
		if v != nil {
			v.holdsForcing, v.forces = true, v.forces || inner.same()
		}
	}
	if !inner.same() {
		inner.force(path[1:])
	}
}

// onlyResets reports whether all that differs is what a new object has yet to be given.
func (p pair) onlyResets() bool {
	switch {
	case p.same() || p.after.is(unknown) || p.before.isEmpty() && p.after.isEmpty():
		return true
	case p.both(object):
		return !slices.ContainsFunc(p.keys(), func(key string) bool { return !p.member(key).onlyResets() })
	case p.both(list):
		return slices.EqualFunc(p.before.items, p.after.items, func(a, b *value) bool { return pair{a, b}.onlyResets() })
	}
	return false
}

// unchanged counts the attributes that are set and stay as they are.
func (p pair) unchanged() (n int) {
	for key, before := range p.before.members {
		if !before.isNull() && p.member(key).same() {
			n++
		}
	}
	return n
}

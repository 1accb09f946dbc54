// Package redact finds secrets in text, however they were quoted, encoded or
// wrapped on the way, and hides them.
//
// It does not list a secret's encodings, which nest without end. It decodes the
// text instead, layer by layer, and traces each match back to where it came from.
package redact

import (
	"slices"
	"strings"
	"sync"
)

// Mask stands in for a secret.
const Mask = "[redacted]"

// A Redactor knows a growing set of secrets. The zero value is ready, and it is
// safe for concurrent use.
type Redactor struct {
	mu    sync.RWMutex
	added map[string]bool
	known index
}

// Add makes secrets known, with the credentials inside them and each of their
// lines. A blank secret is ignored.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.added == nil {
		r.added = map[string]bool{}
	}
	for _, secret := range secrets {
		if !r.added[secret] {
			r.added[secret] = true
			r.known.addSecret(secret)
		}
	}
}

// Text returns s with every secret replaced by "[redacted]". A secret of fewer
// than six characters is replaced only where it is not part of a longer word.
func (r *Redactor) Text(s string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	found := r.known.search(s)
	if len(found) == 0 {
		return s
	}
	var clean strings.Builder
	done := 0
	for _, m := range found {
		clean.WriteString(s[done:m.start])
		clean.WriteString(Mask)
		done = m.end
	}
	clean.WriteString(s[done:])
	return clean.String()
}

// Found returns the parts of s that give a secret away, as they stand there.
func (r *Redactor) Found(s string) []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var parts []string
	for _, m := range r.known.search(s) {
		if m.certain {
			parts = append(parts, strings.Clone(s[m.start:m.end]))
		}
	}
	return parts
}

// Contains reports whether s gives a secret away. It asks for more evidence than
// Text, since a withheld output breaks a release and a hidden word does not: a
// secret of fewer than four characters must be all of s, and a document's
// boilerplate lines do not count.
func (r *Redactor) Contains(s string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.known.needles[strings.TrimSpace(s)].certain ||
		slices.ContainsFunc(r.known.search(s), func(m match) bool { return m.certain })
}

package diff

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

const (
	// A shorter string is recognized only where it is a whole value.
	shortestSearched = 4
	// A shorter word of an old value is too common to be taken for the secret in it.
	shortestWord = 6
)

// learnt are secrets that only the plan knows: sensitive values, and the old values of secrets.
type learnt struct {
	redactor redact.Redactor
	short    map[string]bool
}

func (l *learnt) add(text string) {
	if len(strings.TrimSpace(text)) >= shortestSearched {
		l.redactor.Add(text)
	} else if strings.TrimSpace(text) != "" {
		if l.short == nil {
			l.short = map[string]bool{}
		}
		l.short[text] = true
	}
}

// addWhole leaves out keys and small numbers, which would hide half of the plan.
func (l *learnt) addWhole(v *value) {
	for part := range v.all() {
		if part.is(text) || part.is(number) && len(part.text) >= shortestSearched {
			l.add(part.text)
		}
	}
}

func (l *learnt) addVariables(p *plan) {
	for name, variable := range p.Variables {
		if p.Configuration.Root.Variables[name].Sensitive {
			l.addWhole(parse(variable.Value, nil, nil))
		}
	}
}

func (l *learnt) In(text string) bool { return l.short[text] || l.redactor.Contains(text) }

func (l *learnt) Message(text string) string { return redact.Printable(l.redactor.Text(text)) }

// study goes through the whole plan before anything is shown, since marks get lost:
// providers copy values without them, and a state may be older than they are.
func (c *censor) study(p *plan) {
	c.learnt.addVariables(p)
	c.studyState(p.PriorState.Values.Root)
	for _, r := range slices.Concat(p.Resources, p.Drift) {
		if !r.Change.Actions.NoOp() || hasMarks(r.Change.BeforeSensitive) || hasMarks(r.Change.AfterSensitive) {
			values := r.Change.values()
			for _, name := range values.keys() {
				c.studyAttribute(values.member(name))
			}
		}
	}
	for _, output := range p.Outputs {
		c.studyAttribute(output.values())
	}
}

func hasMarks(marks json.RawMessage) bool { return bytes.Contains(marks, []byte("true")) }

// studyState is for data sources, which are nowhere else in a plan.
func (c *censor) studyState(m storedModule) {
	for _, r := range m.Resources {
		if hasMarks(r.Sensitive) {
			c.learnMarked(parse(r.Values, r.Sensitive, nil))
		}
	}
	for _, child := range m.Children {
		c.studyState(child)
	}
}

func (c *censor) studyAttribute(attribute pair) {
	c.learnMarked(attribute.before)
	c.learnMarked(attribute.after)
	if attribute.same() {
		return
	}
	if attribute.inheritMarks(c.learnFormer); c.holdsSecret(attribute.after) {
		c.learnFormer(attribute)
	}
}

func (c *censor) learnMarked(v *value) {
	switch {
	case v == nil || !v.holdsSensitive:
	case v.sensitive:
		c.learnt.addWhole(v)
	default:
		for _, item := range v.items {
			c.learnMarked(item)
		}
		for _, member := range v.members {
			c.learnMarked(member)
		}
	}
}

// learnFormer learns the old value of what is now a secret. The secret may have been
// only a part of it, so it takes each line and word that the new value lacks.
func (c *censor) learnFormer(p pair) {
	kept := map[string]bool{}
	for text := range p.after.texts() {
		for line := range linesOf(text) {
			kept[line] = true
			for _, word := range wordsOf(line) {
				kept[word] = true
			}
		}
	}
	for text := range p.before.texts() {
		for line := range linesOf(text) {
			if kept[line] {
				continue
			}
			c.learnt.add(line)
			for _, word := range wordsOf(line) {
				if len(kept) > 0 && !kept[word] && len(word) >= shortestWord {
					c.learnt.add(word)
				}
			}
		}
	}
}

// inheritMarks makes sensitive each old value in whose place the new one is, and tells found.
func (p pair) inheritMarks(found func(pair)) {
	if p.before == nil || p.after == nil || !p.after.holdsSensitive {
		return
	}
	item, isBlock := p.onlyItem()
	switch {
	case p.after.sensitive || p.before.kind != p.after.kind:
		p.before.sensitive = true
		found(p)
	case isBlock:
		item.inheritMarks(found)
	case p.both(object):
		for key := range p.after.members {
			p.member(key).inheritMarks(found)
		}
	case p.both(list):
		// Items move, so any unmarked one that is gone may have been the secret.
		stays, gone := map[uint64]bool{}, &value{kind: list}
		for _, item := range p.after.items {
			stays[item.hash] = true
		}
		for _, item := range p.before.items {
			if !stays[item.hash] && !item.holdsSensitive {
				item.sensitive, gone.items = true, append(gone.items, item)
			}
		}
		found(pair{gone, p.after})
	}
}

// texts yields every key, string and number inside a value, and inside a string that is JSON.
func (v *value) texts() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, tree := range append([]*value{v}, v.documents()...) {
			for part := range tree.all() {
				if (part.is(text) || part.is(number)) && !yield(part.text) {
					return
				}
				for key := range part.members {
					if !yield(key) {
						return
					}
				}
			}
		}
	}
}

func (v *value) documents() (found []*value) {
	for part := range v.all() {
		if document := part.document(); document != nil {
			found = append(found, document)
		}
	}
	return found
}

// linesOf yields a text's lines, and those of the text that it holds as base64.
func linesOf(text string) iter.Seq[string] {
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && utf8.Valid(decoded) {
		text += "\n" + string(decoded)
	}
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func wordsOf(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=:@/"',;&?<>{}[]()`, r) })
}

package diff

import (
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// What stands in the place of a value that is not shown.
const (
	sensitiveValue = "(sensitive value)"
	sensitiveKey   = "(sensitive key)"
	earlierValue   = "(old value hidden)"
	earlierKey     = "(old key hidden)"
)

// A censor decides what may be shown. It hides a string whole or not at all, and
// does so before a diff splits it into lines or decodes it.
type censor struct {
	secrets Secrets
	// distrustsState says that any old string or number may be an earlier secret.
	distrustsState bool
	// learnt has what the plan itself gives away as secret.
	learnt   learnt
	verdicts map[string]bool
}

func newCensor(p *plan, o Options) *censor {
	c := &censor{secrets: o.Secrets, distrustsState: o.HasSecretVars, verdicts: map[string]bool{}}
	c.study(p)
	return c
}

// holdsSecret reports whether any key or value inside v gives one of the call's secrets away.
func (c *censor) holdsSecret(v *value) bool {
	for text := range v.texts() {
		if c.secrets.In(text) {
			return true
		}
	}
	return false
}

func (c *censor) forbids(text string) bool {
	verdict, known := c.verdicts[text]
	if !known {
		verdict = c.learnt.In(text) || c.secrets.In(text) || c.secrets.Message(text) != redact.Printable(text)
		c.verdicts[text] = verdict
	}
	return verdict
}

// hides speaks of the value itself. Its parts have verdicts of their own.
func (c *censor) hides(v *value) bool {
	return !v.isNull() && v.sensitive || (v.is(text) || v.is(number)) && c.forbids(v.text)
}

// screen prepares a top-level attribute of an object, or an output, to be shown.
func (c *censor) screen(attribute, object pair) pair {
	attribute.inheritMarks(func(pair) {})
	whole := c.holdsSecret(attribute.after) || c.repeatsSensitive(attribute.before, object.before) || c.repeatsSensitive(attribute.after, object.after)
	for _, v := range []*value{attribute.before, attribute.after} {
		if v != nil && whole {
			v.sensitive = true
		}
	}
	return attribute
}

// repeatsSensitive finds an attribute that a provider has copied from another without
// its marks. Unlike a search for strings, this also covers keys and small numbers.
func (c *censor) repeatsSensitive(attribute, object *value) bool {
	if object == nil || attribute.isEmpty() || attribute.is(unknown) || attribute.is(boolean) || attribute.holdsSensitive {
		return false
	}
	for _, other := range object.members {
		if other.holdsSensitive && other.hash == attribute.hash {
			return true
		}
	}
	return false
}

// mayBeEarlierSecret is asked of an old value that no known new value vouches for.
func (c *censor) mayBeEarlierSecret(v *value) bool {
	return c.distrustsState && !v.isEmpty() && !v.is(boolean)
}

// name cleans a name that the module's authors chose. A sensitive value that happens
// to be the same word is no reason to hide it.
func (c *censor) name(name string) string {
	if c.secrets.In(name) {
		return c.secrets.Message(name)
	}
	return redact.Printable(name)
}

// address also cleans the instance keys, which are values.
func (c *censor) address(address string) string {
	if i := strings.IndexByte(address, '['); i >= 0 {
		address = address[:i] + c.learnt.Message(c.secrets.Message(address[i:]))
	}
	return c.name(address)
}

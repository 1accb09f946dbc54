package tfdeploy

import (
	"strings"

	"filippo.io/age"
)

// A Key seals and opens plans. It is an age X25519 identity. Whoever has it can
// read the secrets in a plan, and so it never prints as its value.
type Key struct {
	// A function, because fmt would show what a pointer leads to.
	identity func() *age.X25519Identity
}

// GenerateKey returns a new random key.
func GenerateKey() (Key, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, err
	}
	return Key{func() *age.X25519Identity { return identity }}, nil
}

// ParseKey reads what [Key.Reveal] or age-keygen wrote.
func ParseKey(text string) (Key, error) {
	identities, _ := age.ParseIdentities(strings.NewReader(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))))
	if len(identities) == 1 {
		if identity, ok := identities[0].(*age.X25519Identity); ok {
			return Key{func() *age.X25519Identity { return identity }}, nil
		}
	}
	return Key{}, newError(CodeInvalidRequest, "this is not a plan key, which is one line that starts with AGE-SECRET-KEY-1")
}

// Reveal returns the key as text, to be stored as a secret.
func (k Key) Reveal() string {
	if k.identity == nil {
		return ""
	}
	return k.identity().String()
}

func (k Key) check() error {
	if k.identity == nil {
		return newError(CodeInvalidRequest, "the plan key is empty")
	}
	return nil
}

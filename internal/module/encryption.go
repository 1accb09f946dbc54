package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Encryption is what OpenTofu's encryption settings cover.
type Encryption struct {
	// State and Plan say that there is a block of that name, whatever its method.
	State, Plan bool
	// Fallback says that the state block has one, so the stored state may still be in an older form.
	Fallback bool
}

// ParseEncryption reads the value of TF_ENCRYPTION, in HCL or JSON. Text that
// cannot be read, or is past a limit, covers everything, which is the careful guess.
func ParseEncryption(text string) Encryption {
	name := "TF_ENCRYPTION"
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		name += ".json"
	}
	body, err := parse([]byte(text), name)
	if err != nil {
		return Encryption{State: true, Plan: true, Fallback: true}
	}
	return readEncryption(body)
}

// Merge joins two settings. As in OpenTofu, neither can take a block away from the other.
func (e Encryption) Merge(other Encryption) Encryption {
	return Encryption{State: e.State || other.State, Plan: e.Plan || other.Plan, Fallback: e.Fallback || other.Fallback}
}

func readEncryption(body hcl.Body) Encryption {
	e := Encryption{Plan: len(blocks(body, "plan")) > 0}
	for _, state := range blocks(body, "state") {
		e.State, e.Fallback = true, len(blocks(state.Body, "fallback")) > 0
	}
	return e
}

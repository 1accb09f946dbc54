package diff

import "io"

// Secrets are those that the call knows.
type Secrets interface {
	// In reports whether text gives a secret away.
	In(text string) bool
	// Message returns text without secrets and sensitive values, and fit for a terminal.
	Message(text string) string
}

// Options say what [Render] shows.
type Options struct {
	Secrets Secrets
	// HasSecretVars says that the state may hold an earlier secret that nothing marks.
	HasSecretVars bool
	// SkipOutput names an output to leave out.
	SkipOutput string
	// Refresh shows what changed outside, in place of what the plan would do.
	Refresh bool
}

// Render lists the objects that change.
func Render(planJSON io.Reader, o Options) (shown string, err error) {
	p, err := readPlan(planJSON)
	if err != nil {
		return "", err
	}
	for _, r := range p.Resources {
		if !r.Change.Actions.NoOp() {
			shown += "  # " + o.Secrets.Message(r.Address) + "\n"
		}
	}
	return shown, nil
}

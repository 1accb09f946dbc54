package diff

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// Secrets are those that the call knows.
type Secrets interface {
	// In reports whether text gives a secret away.
	In(text string) bool
	// Message returns text without secrets and sensitive values, and fit for a terminal.
	Message(text string) string
}

// Options say what [Render] shows.
type Options struct {
	// Secrets must be set.
	Secrets Secrets
	// HasSecretVars says that the state may hold an earlier secret that nothing marks.
	HasSecretVars bool
	// SkipOutput names an output to leave out.
	SkipOutput string
	// Refresh shows what changed outside, in place of what the plan would do.
	Refresh bool
}

// Render returns the old and new values of what changes, laid out as the engines
// do it. The text is fit for a terminal, and empty if nothing changes.
func Render(planJSON io.Reader, o Options) (string, error) {
	p, err := readPlan(planJSON)
	if err != nil {
		return "", err
	}
	delete(p.Outputs, o.SkipOutput)
	out := &printer{censor: newCensor(p, o)}
	if o.Refresh {
		for _, r := range p.Drift {
			out.resource(r, r.outsideEvent(), nil)
		}
	} else {
		written := code{}.add("", p.Configuration.Root)
		for _, r := range p.Resources {
			out.resource(r, r.event(), written)
		}
	}
	out.outputs(p.Outputs)
	return out.text.String(), nil
}

// An event is what happens to an object. Without a sign it has no values to show,
// and without words it is not shown at all.
type event struct{ sign, words string }

func (r resource) event() event {
	switch actions := r.Change.Actions; {
	case actions.Create():
		return event{"+", "will be created"}
	case actions.Update():
		return event{"~", "will be updated in-place"}
	case actions.Delete():
		return event{"-", "will be destroyed"}
	case actions.DestroyBeforeCreate():
		return event{"-/+", r.whyReplaced()}
	case actions.CreateBeforeDestroy():
		return event{"+/-", r.whyReplaced()}
	case r.Change.replaces():
		return event{"./+", r.whyReplaced() + ", and the old object forgotten"}
	case actions.Forget():
		return event{words: "will be forgotten, and not destroyed"}
	case r.Change.Importing != nil:
		return event{words: "will be imported"}
	case r.moves():
		return event{words: "will be moved"}
	}
	return event{}
}

func (r resource) outsideEvent() event {
	switch {
	case r.Change.Actions.Update():
		return event{"~", "has changed"}
	case r.Change.Actions.Delete():
		return event{"-", "has been deleted"}
	}
	return r.event()
}

func (r resource) moves() bool { return r.Previous != "" && r.Previous != r.Address }

func (r resource) whyReplaced() string {
	return cmp.Or(map[string]string{
		"replace_because_tainted": "is tainted, so it must be replaced",
		"replace_by_request":      "will be replaced, as requested",
		"replace_by_triggers":     "will be replaced because of replace_triggered_by",
	}[r.Reason], "must be replaced")
}

func (p *printer) resource(r resource, e event, written code) {
	if e.words == "" || r.Mode == "data" {
		return
	}
	p.paragraph()
	address := p.address(r.Address)
	if r.Deposed != "" {
		address += " (deposed object)"
	}
	p.line(0, "#", address, " ", e.words)
	if r.moves() {
		p.line(0, "#", "(moved from ", p.address(r.Previous), ")")
	}
	if e.sign == "" {
		return
	}
	if r.Change.Importing != nil {
		p.line(0, "#", "(imported first)")
	}
	p.line(0, e.sign, "resource ", strconv.Quote(p.name(r.Type)), " ", strconv.Quote(p.name(r.Name)), " {")
	if r.Change.Actions.Delete() && p.distrustsState {
		p.remark(1, "(values hidden: the target has secret variables)")
	} else {
		p.attributes(r, written)
	}
	p.line(0, "", "}")
}

func (p *printer) attributes(r resource, written code) {
	values := r.Change.values()
	isReset, changed := r.isReset(values, written), values.changed()
	width := widthOf(changed)
	for _, name := range changed {
		at, attribute := place{depth: 1, label: label(redact.Printable(name), width)}, values.member(name)
		switch {
		case !isReset(name):
			p.change(at, p.screen(attribute, values))
		case attribute.after.is(unknown):
			// Without the old ID, targets that get the same change have the same diff.
			p.line(1, "~", at.label, attribute.after.text)
		}
	}
	if len(changed) == 0 {
		for _, name := range values.remarked() {
			p.line(1, "~", label(redact.Printable(name), 0), sensitiveValue, " # only its sensitivity changes")
		}
	}
	if values.both(object) {
		p.unchanged(1, values.unchanged(), "attribute")
	}
}

func (p *printer) outputs(outputs map[string]change) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(outputs)), func(name string) bool { return outputs[name].Actions.NoOp() })
	if len(names) == 0 {
		return
	}
	p.paragraph()
	p.text.WriteString("Changes to Outputs:\n")
	width := widthOf(names)
	for _, name := range names {
		p.change(place{label: label(p.name(name), width)}, p.screen(outputs[name].values(), pair{}))
	}
}

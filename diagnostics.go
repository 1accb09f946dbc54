package tfdeploy

import (
	"fmt"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// Bounds on what one error quotes.
const (
	mostDiagnostics = 20
	longestDetail   = 4000
	mostDetailLines = 80
	mostAddresses   = 100
)

// quote adds the engine's diagnostics to an error, and then the advice.
func (r *run) quote(e *Error, outcome *engine.Outcome, advice string) *Error {
	var lines []string
	reported := outcome.Reported()
	for _, d := range reported[:min(len(reported), mostDiagnostics)] {
		diagnostic := r.diagnostic(d)
		e.Diagnostics = append(e.Diagnostics, diagnostic)
		lines = append(lines, diagnostic.headline())
		for line := range strings.Lines(diagnostic.Detail) {
			if line = strings.TrimRight(line, " \n"); line != "" {
				lines = append(lines, "  "+line)
			}
		}
	}
	if more := len(reported) - mostDiagnostics; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more errors", more))
	}
	e.Message = strings.TrimSpace(e.Message + indent(lines) + "\n" + advice)
	return e
}

// relayWarnings leaves out the engine's details, which often quote values.
func (r *run) relayWarnings(outcome *engine.Outcome) {
	for _, d := range outcome.Warnings[:min(len(outcome.Warnings), mostDiagnostics)] {
		if variable, file, ok := d.UndeclaredVariable(); ok {
			r.warn(WarningUndeclaredVariable, fmt.Sprintf("the module declares no variable %q, so its value in %s is not used", variable, file))
		} else {
			r.warn(WarningEngine, r.diagnostic(d).headline())
		}
	}
}

// diagnostic cleans before it shortens, since half a secret would not be recognized.
func (r *run) diagnostic(d engine.Diagnostic) Diagnostic {
	short := func(text string) string { return shorten(r.call.clean(text)) }
	diagnostic := Diagnostic{Summary: short(d.Summary), Detail: short(d.Detail), Address: short(d.Address)}
	// The files that carry parameters to the engine mean nothing to the reader.
	switch d.Range.Filename {
	case r.relative(backendSettings):
		diagnostic.Summary += " in the backend's settings (backend.*)"
	case module.VariablesFile:
	default:
		diagnostic.File, diagnostic.Line = short(d.Range.Filename), d.Range.Start.Line
	}
	return diagnostic
}

// shorten keeps the start of a long text, and more of its end, where a script's failure is.
func shorten(text string) string {
	const gap = "\n[...]\n"
	if lines := strings.Split(text, "\n"); len(lines) > mostDetailLines {
		text = strings.Join(lines[:mostDetailLines/4], "\n") + gap + strings.Join(lines[len(lines)-mostDetailLines/4*3:], "\n")
	}
	if len(text) > longestDetail {
		text = strings.ToValidUTF8(text[:longestDetail/4]+gap+text[len(text)-longestDetail/4*3:], "")
	}
	return text
}

func (d Diagnostic) headline() string {
	line := d.Summary
	if d.Address != "" {
		line = d.Address + ": " + line
	}
	if d.File != "" {
		line += fmt.Sprintf(" (%s:%d)", d.File, d.Line)
	}
	return line
}

func indent(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// listing is indent for a list of objects, which may be very long.
func listing(lines []string) string {
	if more := len(lines) - mostAddresses; more > 0 {
		lines = append(lines[:mostAddresses:mostAddresses], fmt.Sprintf("and %d more", more))
	}
	return indent(lines)
}

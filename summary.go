package tfdeploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// Text summarizes the targets for a terminal, in full. Targets with the same
// status and changes are grouped, and destructions come first.
func (r *Result) Text() string {
	var paragraphs []string
	for _, g := range r.summaryGroups() {
		var b strings.Builder
		b.WriteString(wrapHosts(g.hosts, g.verdict) + "\n")
		width := 0
		for _, l := range g.lines {
			if l.note != "" && len(l.address) <= 45 { // a long address does not push all notes aside
				width = max(width, len(l.address))
			}
		}
		for _, l := range g.lines {
			b.WriteString("  " + l.format(width) + "\n")
		}
		paragraphs = append(paragraphs, b.String())
	}
	return strings.Join(paragraphs, "\n")
}

// A summaryGroup is the targets that have the same verdict and lines.
type summaryGroup struct {
	hosts   []string
	verdict string
	lines   []summaryLine // the gravest first
}

// A summaryLine is one object that changes or has drifted. Its text is printable and on one line.
type summaryLine struct {
	action        Action
	address, note string
}

const actionDrifted Action = "drifted"

// gravity orders what a reader must see first. An action that it lacks comes before all.
var gravity = []Action{ActionDelete, ActionReplace, ActionForget, actionDrifted, ActionUpdate, ActionMove, ActionImport, ActionCreate}

func (l summaryLine) rank() int { return slices.Index(gravity, l.action) }

func (l summaryLine) format(addressWidth int) string {
	sign := map[Action]string{ActionDelete: "-", ActionReplace: "-", ActionCreate: "+", ActionUpdate: "~", actionDrifted: "!", ActionForget: "!"}
	line := fmt.Sprintf("%1s %-7s  %-*s  %s", sign[l.action], l.action, addressWidth, l.address, l.note)
	return strings.TrimRight(line, " ")
}

func (g *summaryGroup) rank() int {
	if len(g.lines) == 0 {
		return len(gravity)
	}
	return g.lines[0].rank()
}

func (r *Result) summaryGroups() []*summaryGroup {
	var groups []*summaryGroup
	byContent := map[string]*summaryGroup{}
	for _, target := range r.Targets {
		g := &summaryGroup{verdict: target.summaryVerdict(), lines: target.summaryLines()}
		content := fmt.Sprintf("%q %q", g.verdict, g.lines)
		if byContent[content] == nil {
			byContent[content], groups = g, append(groups, g)
		}
		g = byContent[content]
		g.hosts = append(g.hosts, summaryWord(target.Host))
	}
	slices.SortStableFunc(groups, func(a, b *summaryGroup) int { return a.rank() - b.rank() })
	return groups
}

func (t TargetResult) summaryVerdict() string {
	status := strings.ReplaceAll(summaryWord(string(t.Status)), "_", " ")
	switch {
	case t.Add+t.Change+t.Destroy > 0:
		return status + " (" + summaryCounts(t) + ")"
	case len(t.Resources) > 0:
		return status
	case t.HasChanges:
		return status + " (only outputs change)"
	case t.Status == StatusPlanned:
		return status + " (no changes)"
	}
	return status
}

func summaryCounts(t TargetResult) string {
	return fmt.Sprintf("%d to add, %d to change, %d to destroy", t.Add, t.Change, t.Destroy)
}

func (t TargetResult) summaryLines() []summaryLine {
	var lines []summaryLine
	for _, change := range t.Resources {
		note := change.Reason
		if change.PreviousAddress != "" {
			note = strings.TrimPrefix(note+"; was "+change.PreviousAddress, "; ")
		}
		lines = append(lines, summaryLine{Action(summaryWord(string(change.Action))), summaryWord(change.Address), summaryWord(note)})
	}
	for _, drift := range t.Drifted {
		note := strings.TrimSuffix("changed outside: "+strings.Join(drift.Attributes, ", "), ": ")
		if drift.Deleted {
			note = "deleted outside"
		}
		lines = append(lines, summaryLine{actionDrifted, summaryWord(drift.Address), summaryWord(note)})
	}
	slices.SortStableFunc(lines, func(a, b summaryLine) int { return a.rank() - b.rank() })
	return lines
}

// summaryWord keeps users' text on one line, and free of control characters.
func summaryWord(text string) string { return lineBreaks.Replace(redact.Printable(text)) }

var lineBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)

// wrapHosts writes "a, b: verdict" within 80 columns, as far as the names allow.
func wrapHosts(hosts []string, verdict string) string {
	var lines []string
	line := ""
	add := func(word string) {
		if line != "" && len(line)+len(word) >= 80 {
			lines, line = append(lines, line), ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	last := len(hosts) - 1
	for _, host := range hosts[:last] {
		add(host + ",")
	}
	add(hosts[last] + ":")
	add(verdict)
	return strings.Join(append(lines, line), "\n")
}

package tfdeploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// The sizes in Markdown, in bytes. GitHub's limit for a comment is 65,536 characters.
const (
	markdownBudget  = 59_000 // leaves room for the sentence about what was left out
	markdownErrors  = 10_000
	markdownWarns   = 4_000
	markdownMessage = 2_000
	markdownLine    = 600
	markdownHost    = 100
	markdownHosts   = 600
)

// Markdown summarizes the result for a pull request, like [Result.Text] but with
// the errors and warnings. It stays under 60,000 bytes by leaving out the least
// grave changes, and then says so. All names and messages are set as code.
func (r *Result) Markdown() string {
	var total TargetResult
	for _, t := range r.Targets {
		total.Add, total.Change, total.Destroy = total.Add+t.Add, total.Change+t.Change, total.Destroy+t.Destroy
	}
	var errs []Warning
	for _, e := range r.Errors {
		errs = append(errs, Warning{Code: WarningCode(e.Code), Target: e.Target, Message: e.Message})
	}
	head := fmt.Sprintf("### %s: %s\n", summaryAmount(len(r.Targets), "target"), summaryCounts(total)) + markdownNotes("error", errs, markdownErrors)
	foot := markdownNotes("warning", r.Warnings, markdownWarns)
	return head + markdownGroups(r.summaryGroups(), markdownBudget-len(head)-len(foot)) + foot
}

// markdownGroups shows lines by gravity, over all groups, until the next does not fit.
func markdownGroups(groups []*summaryGroup, budget int) string {
	const opening, closing = "\n```diff\n", "```\n"
	type item struct {
		group *summaryGroup
		rank  int
		line  *summaryLine // nil for a group without lines
	}
	var items []item
	for _, g := range groups {
		if len(g.lines) == 0 {
			items = append(items, item{group: g, rank: -2}) // there is only about one for each status
		}
		for i, l := range g.lines {
			items = append(items, item{g, l.rank(), &g.lines[i]})
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.rank - b.rank })

	shown, leftOut := map[*summaryGroup][]string{}, map[int]int{}
	for _, it := range items {
		text := ""
		if it.line != nil {
			// No line can close the fence, because each starts with its action.
			text = summaryClip(it.line.format(0), markdownLine) + "\n"
		}
		if budget -= len(text); shown[it.group] == nil && budget >= 0 {
			budget -= len(it.group.heading() + opening + closing + markdownMore(len(it.group.lines)))
		}
		if budget >= 0 {
			shown[it.group] = append(shown[it.group], text)
		} else if it.line != nil {
			leftOut[it.rank] += len(it.group.hosts)
		}
	}

	var b strings.Builder
	hidden := 0
	for _, g := range groups {
		switch lines := shown[g]; {
		case lines == nil:
			hidden += len(g.hosts)
		case len(g.lines) == 0:
			b.WriteString(g.heading())
		default:
			b.WriteString(g.heading() + opening + strings.Join(lines, "") + markdownMore(len(g.lines)-len(lines)) + closing)
		}
	}
	return b.String() + markdownLeftOut(leftOut, hidden)
}

func markdownMore(lines int) string {
	if lines == 0 {
		return ""
	}
	return fmt.Sprintf("# and %d more\n", lines)
}

func markdownLeftOut(objectsByRank map[int]int, targets int) string {
	var parts []string
	for _, rank := range slices.Sorted(maps.Keys(objectsByRank)) {
		action := Action("other")
		if rank >= 0 {
			action = gravity[rank]
		}
		parts = append(parts, fmt.Sprintf("%d %s", objectsByRank[rank], action))
	}
	if targets > 0 {
		parts = append(parts, "with all of "+summaryAmount(targets, "target"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "\n**Left out for size:** " + strings.Join(parts, ", ") + ". The text summary lists everything.\n"
}

func (g *summaryGroup) heading() string {
	return "\n#### " + markdownNames(g.hosts, markdownCode) + ": " + g.verdict + "\n"
}

// markdownNames lists the first hosts, and counts the rest.
func markdownNames(hosts []string, style func(string) string) string {
	var names []string
	size := 0
	for i, host := range hosts {
		if size > markdownHosts {
			return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(hosts)-i)
		}
		names = append(names, style(summaryClip(host, markdownHost)))
		size += len(names[i]) + len(", ")
	}
	return strings.Join(names, ", ")
}

// markdownCode makes a code span, whose delimiter must not occur in its text.
func markdownCode(text string) string {
	delimiter := "`"
	for strings.Contains(text, delimiter) {
		delimiter += "`"
	}
	if delimiter != "`" {
		text = " " + text + " "
	}
	return delimiter + cmp.Or(text, " ") + delimiter
}

// markdownNotes lists errors or warnings, each text once with all its targets.
func markdownNotes(noun string, notes []Warning, budget int) string {
	if len(notes) == 0 {
		return ""
	}
	var texts []string
	hosts := map[string][]string{}
	for _, note := range notes {
		// Indented by four, no line of a message can close the fence.
		message := strings.ReplaceAll(redact.Printable(note.Message), "\n", "\n    ")
		text := summaryClip(fmt.Sprintf("[%s] %s", summaryWord(string(note.Code)), message), markdownMessage)
		if hosts[text] == nil {
			texts = append(texts, text)
		}
		hosts[text] = append(hosts[text], summaryWord(note.Target))
	}
	body, leftOut := "", 0
	for _, text := range texts {
		entry := text + "\n"
		if names := markdownNames(hosts[text], strings.TrimSpace); names != "" {
			entry += "    on " + names + "\n"
		}
		if budget -= len(entry); budget >= 0 {
			body += entry
		} else {
			leftOut += len(hosts[text])
		}
	}
	return fmt.Sprintf("\n#### %s\n\n```text\n%s%s```\n", summaryAmount(len(notes), noun), body, markdownMore(leftOut))
}

func summaryClip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (cut)"
}

func summaryAmount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

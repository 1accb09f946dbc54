package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The sizes in Markdown, in bytes. GitHub's limit for a comment is 65,536 characters.
const (
	pageBudget     = 59_000 // leaves room for the sentence about what was left out
	errorsBudget   = 10_000
	warningsBudget = 10_000 // and whatever the changes leave
	namesBudget    = 600
	keptBudget     = 4_000 // for the names that are kept when their lines are left out
	longestMessage = 2_000
	shortMessage   = 400
	longestLine    = 600
	longestName    = 200
)

// Markdown is the summary for a pull request. It stays under 60,000 bytes. All of
// users' text is set as code.
func (s Summary) Markdown() string {
	head := "### " + s.headline() + "\n"
	for _, fact := range s.facts(clippedCode, namesBudget) {
		head += "\n" + fact + "\n"
	}
	head += notesSection("error", s.Errors, errorsBudget)

	kept := s.keptNames()
	room := pageBudget - len(head) - len(kept) - len(notesSection("warning", s.Warnings, warningsBudget))
	body, leftOut := fitGroups(s.groups(), room)
	if leftOut != "" {
		body += "\n**Left out for size:** " + leftOut + ". The text summary lists everything.\n" + kept
	}
	return head + body + notesSection("warning", s.Warnings, max(warningsBudget, pageBudget-len(head)-len(body)))
}

// keptNames says what the lines that are left out might have said of outputs and new states.
func (s Summary) keptNames() (text string) {
	var outputs, newStates []string
	for _, t := range s.Targets {
		for _, o := range t.Outputs {
			outputs = append(outputs, oneLine(o.Name))
		}
		if t.NewState {
			newStates = append(newStates, oneLine(t.Host))
		}
	}
	if slices.Sort(outputs); len(outputs) > 0 {
		text += "\n**Outputs that change:** " + names(slices.Compact(outputs), clippedCode, keptBudget) + "\n"
	}
	if len(newStates) > 0 {
		text += "\n**New states:** " + names(newStates, clippedCode, keptBudget) + "\n"
	}
	return text
}

// notesSection shortens long messages before it leaves any out.
func notesSection(noun string, notes []Note, budget int) string {
	if len(notes) == 0 {
		return ""
	}
	all := remarks(notes)
	entries, leftOut := fitRemarks(all, longestMessage, budget)
	if leftOut > 0 {
		entries, leftOut = fitRemarks(all, shortMessage, budget)
	}
	return fmt.Sprintf("\n#### %s\n\n```text\n%s%s```\n", amount(len(notes), noun), entries, more(leftOut))
}

func fitRemarks(all []*remark, messageLimit, budget int) (entries string, leftOut int) {
	for _, r := range all {
		entry := clip(r.text, messageLimit) + "\n"
		if len(r.hosts) > 0 {
			entry += "    on " + names(r.hosts, clipped, namesBudget) + "\n"
		}
		if budget -= len(entry); budget >= 0 {
			entries += entry
		} else {
			leftOut += r.notes
		}
	}
	return entries, leftOut
}

func more(lines int) string {
	if lines == 0 {
		return ""
	}
	return fmt.Sprintf("# and %d more\n", lines)
}

// names lists the first names, and counts the rest.
func names(all []string, set style, budget int) string {
	var shown []string
	for i, name := range all {
		if budget < 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(all)-i)
		}
		shown = append(shown, set(name))
		budget -= len(shown[i]) + len(", ")
	}
	return strings.Join(shown, ", ")
}

func clipped(name string) string { return clip(name, longestName) }

// clippedCode makes a code span, whose delimiter must not occur in its text.
func clippedCode(name string) string {
	text, delimiter := clipped(name), "`"
	for strings.Contains(text, delimiter) {
		delimiter += "`"
	}
	if delimiter != "`" {
		text = " " + text + " "
	}
	return delimiter + cmp.Or(text, " ") + delimiter
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… (cut)"
}

package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// A remark is one text of an error or warning, with all its targets.
type remark struct {
	text  string
	hosts []string
	notes int
}

// failedCheck is how both engines head the warning of a check block.
const failedCheck = "Check block assertion failed"

// remarks puts failed checks first: unlike a deprecation, they speak of this release.
func remarks(notes []Note) []*remark {
	var checks, others []*remark
	byText := map[string]*remark{}
	for _, note := range notes {
		// Indented by four, no line of a message can close a fence, or pass for a line of the plan.
		text := fmt.Sprintf("[%s] %s", oneLine(note.Code), strings.ReplaceAll(redact.Printable(note.Message), "\n", "\n    "))
		r := byText[text]
		if r == nil {
			r = &remark{text: text}
			if byText[text] = r; strings.Contains(text, failedCheck) {
				checks = append(checks, r)
			} else {
				others = append(others, r)
			}
		}
		if r.notes++; note.Target != "" {
			r.hosts = append(r.hosts, oneLine(note.Target))
		}
	}
	return slices.Concat(checks, others)
}

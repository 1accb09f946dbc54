package manent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// maxCauseBytes bounds a message's causes, since it travels in a header and ends up in manent's database.
const maxCauseBytes = 32 << 10

// A failure has all that manent can learn in its message.
type failure struct {
	message string
	cause   error
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

// explain words the library's errors with their codes, and then says how far each target got.
func explain(err error, targets []tfdeploy.TargetResult) error {
	if err == nil {
		return nil
	}
	var lines []string
	for _, e := range tfdeploy.Errors(err) {
		if line := fmt.Sprintf("%s: %v", e.Code, e); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	causes := strings.Join(lines, "\n")
	if len(causes) > maxCauseBytes {
		causes = strings.ToValidUTF8(causes[:maxCauseBytes], "") + "\n… the log has the rest"
	}
	return &failure{message: causes + progress(targets), cause: err}
}

func progress(targets []tfdeploy.TargetResult) (text string) {
	for _, group := range []struct {
		heading  string
		statuses []tfdeploy.Status
	}{
		{"applied", []tfdeploy.Status{tfdeploy.StatusApplied}},
		{"unchanged", []tfdeploy.Status{tfdeploy.StatusUnchanged}},
		{"planned", []tfdeploy.Status{tfdeploy.StatusPlanned}},
		{"failed", []tfdeploy.Status{tfdeploy.StatusFailed, tfdeploy.StatusRefused}},
		{"skipped, never started", []tfdeploy.Status{tfdeploy.StatusSkipped}},
	} {
		var hosts []string
		for _, t := range targets {
			if slices.Contains(group.statuses, t.Status) {
				hosts = append(hosts, redact.Printable(t.Host))
			}
		}
		if len(hosts) > 0 {
			text += "\n" + group.heading + ": " + strings.Join(hosts, ", ")
		}
	}
	return text
}

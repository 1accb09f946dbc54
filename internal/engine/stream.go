package engine

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy/internal/state"
)

// A Stream is what a command reported. The message types of terraform-json
// drop the payloads needed here, so they are declared again.
type Stream struct {
	Errors, Warnings []Diagnostic
	Planned          []PlannedChange
	// Invocations has the address of an action block for each time that a plan will invoke it.
	Invocations []string
	// OutputActions says what a plan does to each output: create, update, delete or noop.
	OutputActions map[string]string
	Hooks         []Hook
	// Summary is nil unless the operation ran to its end.
	Summary *Summary
	Outputs state.Outputs
	// StateDump is the state, if the engine could save it nowhere else.
	StateDump []byte
	// Abandoned says that the engine got a second interrupt, from anyone, and left its work as it was.
	Abandoned bool
	// Garbled says that some line is lost, or could not be read.
	Garbled bool

	failedActions, completedActions []string
	// provisioned has the objects on which a provisioner was started.
	provisioned []string
}

// A Diagnostic leaves out the engine's snippets, because they show values.
type Diagnostic struct {
	Severity tfjson.DiagnosticSeverity `json:"severity"`
	Summary  string                    `json:"summary"`
	Detail   string                    `json:"detail"`
	Address  string                    `json:"address"`
	Range    tfjson.Range              `json:"range"`
	// Unstructured says that this is plain text that the engine printed.
	Unstructured bool `json:"-"`
}

// A Resource names an object.
type Resource struct {
	Address string `json:"addr"`
}

// A PlannedChange is one line of a plan.
type PlannedChange struct {
	Resource  Resource         `json:"resource"`
	Action    string           `json:"action"`
	Previous  *Resource        `json:"previous_resource"`
	Importing *json.RawMessage `json:"importing"`
}

// The types of [Hook].
const (
	HookStart    = "apply_start"
	HookComplete = "apply_complete"
	HookErrored  = "apply_errored"
)

// A Hook is the start or the end of the work on one object.
type Hook struct {
	Type     string   `json:"-"`
	Resource Resource `json:"resource"`
	Action   string   `json:"action"`
}

// A Summary is the engine's own count of a plan or an apply.
type Summary struct {
	Add    int `json:"add"`
	Change int `json:"change"`
	Remove int `json:"remove"`
	Import int `json:"import"`
	Forget int `json:"forget"`
	Invoke int `json:"action_invocation"`
}

type message struct {
	Type       string        `json:"type"`
	Level      string        `json:"@level"`
	Text       string        `json:"@message"`
	Diagnostic Diagnostic    `json:"diagnostic"`
	Change     PlannedChange `json:"change"`
	Invocation struct {
		Action Resource `json:"action_addr"`
	} `json:"invocation"`
	Hook    json.RawMessage `json:"hook"`
	Changes Summary         `json:"changes"`
	Outputs json.RawMessage `json:"outputs"`
	State   json.RawMessage `json:"state"`
}

type actionHook struct {
	Action Resource `json:"action"`
}

type plannedOutput struct {
	Action string `json:"action"`
}

// decode reads a part of a message whose shape depends on the message's type.
func decode[T any](s *Stream, part json.RawMessage) (value T) {
	if part != nil && json.Unmarshal(part, &value) != nil {
		s.Garbled = true
	}
	return value
}

// follow reads a file that is still growing, until its writer has exited.
func (s *Stream) follow(file io.Reader, exited <-chan struct{}, onHook func(Hook)) {
	reader := bufio.NewReader(file)
	var line []byte
	for last := false; ; {
		part, err := reader.ReadBytes('\n')
		line = append(line, part...)
		if err == nil || last {
			s.add(line, onHook)
			line = line[:0]
		}
		if err == nil {
			continue
		} else if last {
			return
		}
		select {
		case <-exited:
			last = true
		case <-time.After(followInterval):
		}
	}
}

func (s *Stream) add(line []byte, onHook func(Hook)) {
	var m message
	if len(bytes.TrimSpace(line)) == 0 {
		return
	} else if json.Unmarshal(line, &m) != nil {
		s.Garbled = true
		return
	}
	switch m.Type {
	case "diagnostic":
		if m.Diagnostic.Severity == tfjson.DiagnosticSeverityWarning {
			s.Warnings = append(s.Warnings, m.Diagnostic)
		} else {
			s.Errors = append(s.Errors, m.Diagnostic)
		}
	case "planned_change":
		s.Planned = append(s.Planned, m.Change)
	case HookStart, HookComplete, HookErrored:
		hook := decode[Hook](s, m.Hook)
		hook.Type = m.Type
		s.Hooks = append(s.Hooks, hook)
		if onHook != nil {
			onHook(hook)
		}
	case "planned_action_invocation":
		s.Invocations = append(s.Invocations, m.Invocation.Action.Address)
	case "provision_start":
		s.provisioned = append(s.provisioned, decode[Hook](s, m.Hook).Resource.Address)
	case "action_complete":
		s.completedActions = append(s.completedActions, decode[actionHook](s, m.Hook).Action.Address)
	case "action_errored":
		s.failedActions = append(s.failedActions, decode[actionHook](s, m.Hook).Action.Address)
	case "change_summary":
		s.Summary = &m.Changes
	case "outputs":
		s.Outputs, s.OutputActions = decode[state.Outputs](s, m.Outputs), map[string]string{}
		for name, output := range decode[map[string]plannedOutput](s, m.Outputs) {
			if output.Action != "" {
				s.OutputActions[name] = output.Action
			}
		}
	default:
		if m.Text == "Emergency state dump" {
			s.StateDump = bytes.Clone(m.State)
		} else if strings.Contains(m.Text, "Two interrupts received") && m.Type == "log" {
			s.Abandoned = true
		} else if m.Level == "error" && strings.TrimSpace(m.Text) != "" {
			s.Errors = append(s.Errors, plainDiagnostic(m.Text)) // OpenTofu's init reports some errors so.
		}
	}
}

// readStderr adds what commands without a stream, and crashes, print. A state
// that was dumped there is kept apart, so that it never becomes a message.
func (s *Stream) readStderr(logDir string) {
	raw, _ := os.ReadFile(filepath.Join(logDir, stderrFile))
	if before, dump, after, found := state.Cut(raw); found {
		s.StateDump, raw = dump, append(bytes.Clone(before), after...)
	}
	if text := strings.TrimSpace(string(raw)); text != "" {
		s.Errors = append(s.Errors, plainDiagnostic(text))
	}
}

// plainDiagnostic also drops the colour code that OpenTofu 1.9 leaves in a stream.
func plainDiagnostic(text string) Diagnostic {
	summary, detail, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(text), "[reset]"), "Error: "), "\n")
	return Diagnostic{Summary: summary, Detail: strings.Trim(detail, "\n"), Unstructured: true}
}

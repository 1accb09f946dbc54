package script

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// A printer writes what a command says.
type printer struct {
	stdout, stderr io.Writer
	// streams says that the command was asked for the -json message stream.
	streams  bool
	exitCode int
}

// A message is a line of the stream.
type message struct {
	Type       string                   `json:"type"`
	Diagnostic *diagnostic              `json:"diagnostic,omitempty"`
	Change     *tf.Hook                 `json:"change,omitempty"`
	Hook       *tf.Hook                 `json:"hook,omitempty"`
	Changes    *tf.Summary              `json:"changes,omitempty"`
	Outputs    map[string]outputMessage `json:"outputs,omitempty"`
}

type diagnostic struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	Address  string `json:"address,omitempty"`
}

type outputMessage struct {
	Value     json.RawMessage `json:"value,omitempty"`
	Sensitive bool            `json:"sensitive"`
	Action    string          `json:"action,omitempty"`
}

func (p *printer) print(line string) { fmt.Fprintln(p.stdout, line) }

func (p *printer) tell(m message) { _ = json.NewEncoder(p.stdout).Encode(m) }

func (p *printer) fail(d diagnostic) {
	if p.exitCode, d.Severity = 1, "error"; p.streams {
		p.tell(message{Type: "diagnostic", Diagnostic: &d})
	} else {
		fmt.Fprintf(p.stderr, "\nError: %s\n\n%s\n", d.Summary, d.Detail)
	}
}

func hookOf(address, action string) *tf.Hook {
	return &tf.Hook{Resource: tf.Resource{Address: address}, Action: action}
}

package engine

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func saying(text string) *Stream { return &Stream{Errors: []Diagnostic{plainDiagnostic(text)}} }

func TestTransient(t *testing.T) {
	for text, want := range map[string]bool{
		"Error refreshing state\ndial tcp 127.0.0.1:1: connect: connection\nrefused": true,
		"Failed to get existing workspaces\nhttps response error StatusCode: 503":    true,
		"Failed to write plan file\nno space left on device":                         true,
		"Plugin did not respond": true,
		"Plugin did not respond\nStack trace from the terraform-provider-x plugin":   false,
		"Error refreshing state\nHTTP remote state endpoint requires auth":           false,
		"Error refreshing state\ngiving up after 1 attempt(s): x509: unknown":        false,
		"Error reading bucket\ngiving up after 3 attempts, StatusCode: 403":          false,
		"Resource precondition failed\nthe service unavailable flag is set":          false,
		"Unsupported argument\nAn argument named \"port_503\" is not expected here.": false,
	} {
		if got := saying(text).Transient(); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}

func TestHeldLock(t *testing.T) {
	const (
		failed = "Error acquiring the state lock\nError message: "
		info   = "\nLock Info:\n  ID:        one\n  Operation: OperationTypeApply\n  Who:       me@here\n  Info:      \n"
	)
	holder := &Lock{ID: "one", Who: "me@here", Operation: "OperationTypeApply"}
	for text, want := range map[string]*Lock{
		failed + "PreconditionFailed" + info:                                     holder,
		failed + "HTTP remote state already locked: ID=one" + info:               holder,
		failed + "HTTP remote state already locked: ID=two" + info:               {ID: "two"},
		failed + "HTTP remote state already locked, failed to read body" + info:  {},
		failed + "StatusCode: 412, api error PreconditionFailed":                 {},
		failed + "pq: permission denied for table states" + info:                 nil,
		failed + "connection refused" + info:                                     nil,
		failed + "StatusCode: 403, api error AccessDenied: Access Denied" + info: nil,
		failed + "HTTP remote state endpoint invalid auth":                       nil,
		"Error creating table\nthe table is already locked":                      nil,
	} {
		if diff := cmp.Diff(want, saying(text).HeldLock()); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestUnansweredListsOnlyCreationsThatTheProviderWasAskedFor(t *testing.T) {
	var stream Stream
	for _, failure := range []struct{ address, action, text string }{
		{"t.silent", "create", "Plugin did not respond\nIt failed to respond to the plugin.(*GRPCProvider).ApplyResourceChange call."},
		{"t.cut", "create", "Request canceled\nThe plugin6.(*GRPCProvider).ApplyResourceChange request was canceled."},
		{"t.updated", "update", "Plugin did not respond\nIt failed to respond to the plugin.(*GRPCProvider).ApplyResourceChange call."},
		{"t.refused", "create", "No quota"},
	} {
		d := plainDiagnostic(failure.text)
		d.Address = failure.address
		stream.Errors = append(stream.Errors, d)
		stream.Hooks = append(stream.Hooks, Hook{HookErrored, Resource{failure.address}, failure.action})
	}
	if diff := cmp.Diff([]string{"t.cut", "t.silent"}, stream.Unanswered()); diff != "" {
		t.Error(diff)
	}
}

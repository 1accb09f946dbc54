package tf

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func saying(text string) *Stream { return &Stream{Errors: []Diagnostic{parseText(text)}} }

// causes names all that holds of a stream.
func causes(s *Stream) string {
	var names []string
	outcome := Outcome{Stream: *s}
	for name, holds := range map[string]bool{
		"transient": s.Transient(), "full": s.DiskFull(), "crashed": s.crashed(), "stale": s.Stale(), "unsaved": s.SaveFailed(),
		"dumped": s.StateDump != nil, "abandoned": s.Abandoned, "garbled": s.Garbled, "unanswered": s.Unanswered() != nil,
		"locked": s.HeldLock() != nil, "collided": s.CreationCollided(), "not-unlocked": outcome.MayHoldLock(),
		"unset": s.LacksVariable(), "for-each": s.SensitiveForEach(), "version": s.UnmetVersion(),
		"foreign": s.ForeignState(), "encrypted": s.EncryptedState(), "exists": s.WorkspaceExists(), "absent": s.WorkspaceMissing(),
		"checksum": s.ChecksumMismatch(), "inconsistent": s.InconsistentLocks(), "no-exec": s.CouldNotExecute(),
		"provider": s.MissingProvider() != "", "tainted": s.Tainted() != nil, "action": s.FailedActions() != nil,
		"output": slices.ContainsFunc(s.Errors, Diagnostic.IsSensitiveOutput),
	} {
		if holds {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestCausesInRealOutput(t *testing.T) {
	want := map[string]string{
		// The module says the engine's words here, in a name, a value, a message or a program's output.
		"bad-json": "", "cycle": "", "data-sources": "", "precondition": "", "provisioner": "tainted", "unset-variable": "unset",
		"validation": "", "validation-colour": "", "validation-text": "",

		"check": "", "check-apply": "", "sensitive-for-each": "for-each", "sensitive-output": "output",
		"version": "version", "child-version": "version", "child-version-get": "version",
		"action-plan": "", "action-failed": "action", "script-no-exec": "no-exec tainted", "crash": "crashed",

		"module-refused": "transient", "module-refused-init": "transient", "provider-refused": "transient", "dropped": "transient",
		"unavailable": "transient", "unavailable-init": "transient", "unavailable-text": "transient", "plan-disk-full": "full transient",

		"locked": "locked", "locked-text": "locked", "lock-denied": "", "not-unlocked": "not-unlocked",
		"stale": "stale", "refused": "unsaved", "dumped": "dumped unsaved", "workspace-exists": "exists", "workspace-missing": "absent",

		"tofu/other-engine": "", "terraform/other-engine": "foreign provider", "newer-engine": "", "damaged-state": "",
		"newer-format": "foreign", "newer-format-init": "foreign", "wrong-key": "encrypted foreign", "unencrypted": "encrypted foreign",
		"encrypted": "encrypted foreign", "encrypted-init": "encrypted foreign", "encrypted-text": "encrypted foreign",

		"checksum": "checksum", "checksum-plan": "checksum", "no-exec": "no-exec", "inconsistent": "inconsistent",
		"tofu/inconsistent-init": "inconsistent", "terraform/inconsistent-init": "inconsistent provider",
		"tofu/missing-provider": "no-exec provider", "terraform/missing-provider": "provider", "missing-provider-init": "provider",
	}
	for name, stream := range samples(t) {
		expected, listed := want[name]
		if !listed {
			expected, listed = want[path.Base(name)]
		}
		if got := causes(stream); got != expected || !listed {
			t.Errorf("%s: got %q, want %q", name, got, expected)
		}
	}
}

func TestTransient(t *testing.T) {
	for text, want := range map[string]bool{
		"Error refreshing state\ndial tcp 127.0.0.1:1: connect: connection\nrefused": true,
		"Failed to get existing workspaces\nhttps response error StatusCode: 503":    true,
		"Failed to write plan file\nwrite p: no space left on device":                true,
		"Plugin did not respond": true,
		"Reading\n  with a.b,\n\napi error ThrottlingException: Rate exceeded":                      true,
		"Reading\n  with a.b,\n\nunexpected status 429 (429 Too Many Requests)":                     true,
		"Reading\n  with a.b,\n\nGet \"https://example.com\": EOF":                                  true,
		"Failed to create schema\npq: relation \"states\" already exists":                           true,
		"Reading\n  with a.b,\n\nparsing the policy: unexpected EOF":                                false,
		"Reading\n  with a.b,\n\nno rule \"connect: connection refused\" in throttled-api":          false,
		"Failed\n  with module.m[\"a.b\"].data.external.x[\"c.d\"],\n\nconnect: connection refused": false,
		"main.tf:3,9-20: Error in function call; jsondecode failed: EOF.":                           false,
		"Plugin did not respond\nStack trace from the terraform-provider-x plugin":                  false,
		"Error refreshing state\nHTTP remote state endpoint requires auth":                          false,
		"Error refreshing state\ngiving up after 1 attempt(s): x509: unknown":                       false,
		"Error reading bucket\ngiving up after 3 attempts, StatusCode: 403":                         false,
		"Resource precondition failed\nthe service unavailable flag is set":                         false,
		"Unsupported argument\nAn argument named \"port_503\" is not expected here.":                false,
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
		failed + "PreconditionFailed" + info:                                                 holder,
		failed + "HTTP remote state already locked: ID=one" + info:                           holder,
		failed + "HTTP remote state already locked: ID=two" + info:                           {ID: "two"},
		failed + "HTTP remote state already locked, failed to read body" + info:              {},
		failed + "StatusCode: 412, api error PreconditionFailed":                             {},
		failed + "pq: permission denied for table states" + info:                             nil,
		failed + "connection refused" + info:                                                 nil,
		failed + "StatusCode: 403, api error AccessDenied: Access Denied" + info:             nil,
		failed + "resource temporarily unavailable" + info + "connection refused\n  ID: two": holder,
		failed + "write x.lock.info: no space left on device" + info:                         nil,
		failed + "HTTP remote state endpoint invalid auth":                                   nil,
		"Error creating table\nthe table is already locked":                                  nil,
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
		d := parseText(failure.text)
		d.Address = failure.address
		stream.Errors = append(stream.Errors, d)
		stream.Hooks = append(stream.Hooks, Hook{HookErrored, Resource{failure.address}, failure.action})
	}
	if diff := cmp.Diff([]string{"t.cut", "t.silent"}, stream.Unanswered()); diff != "" {
		t.Error(diff)
	}
}

package engine

import (
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// The engines give their errors no codes, so their causes are read from text.
// All of that reading is in this file.
var (
	transient = phrases(`connection (refused|reset|timed out)`, `i/o timeout`, `TLS handshake timeout`,
		`Client\.Timeout`, `context deadline exceeded`, `unexpected EOF`, `: EOF\b`, `broken pipe`, `bad connection`,
		`no route to host`, `network is unreachable`, `server misbehaving`, `temporary failure`, `could not resolve host`,
		`failed to connect to`, `couldn't connect to server`, `giving up after \d+ attempt`, `the request failed after \d+ attempts`,
		`(status ?code|response code|returned error|error|HTTP):? (429|50[0234])\b`, `too many (requests|clients|connections)`,
		`internal server error`, `bad gateway`, `service unavailable`, `gateway time-?out`, `throttl(ed|ing)`, `rate exceeded`,
		`the database system is (starting up|shutting down)`, `no space left on device`, `text file busy`,
		// First uses of one PostgreSQL database collide on its schema and its creation lock.
		`duplicate key value violates unique constraint`, `tuple concurrently updated`, `pq: \w+ "[^"]+" already exists`,
		`already locked for workspace creation`,
		// A provider was killed, as for want of memory.
		`Plugin did not respond`, `GRPCProvider\S+ request was cancell?ed`)
	// lasting overrules transient: clients give up on these in the same words, and a provider that panics will again.
	lasting = phrases(`x509:`, `unsupported protocol scheme`, `(status ?code|response code|HTTP):? 40[13]\b`, `Stack trace from the`,
		`pq: (permission denied|password authentication failed)`)
	// authored matches diagnostics whose detail the module's author wrote.
	authored        = phrases(`condition failed`, `Invalid value for variable`, `assertion failed`)
	locked          = phrases(`Lock Info:`, `already locked`, `(Precondition|ConditionalCheck)Failed`, `conditionNotMet`, `LeaseAlreadyPresent`)
	lockFailure     = phrases(`Error acquiring the state lock`, `Error locking state`, `failed to lock`, `Error loading state`)
	httpHolder      = regexp.MustCompile(`already locked: ID=(\S+)`)
	lockField       = regexp.MustCompile(`(?m)^\s*(ID|Who|Operation|Created):[ \t]+(.*)$`)
	stale           = phrases(`Saved plan is stale`, `Saved plan does not match the given state`)
	unsaved         = phrases(`Failed to save state`, `Failed to persist state`)
	pushAdvice      = phrases(`^Failed to persist state to backend`)
	preamble        = phrases(`^\w+ encountered problems during initiali[sz]ation`)
	unsetVariable   = phrases(`^No value for required variable`)
	undeclared      = regexp.MustCompile(`does not declare a variable named "([^"]+)" but a value was found in file "([^"]+)"`)
	checksum        = phrases(`(doesn't|does not) match any of the checksums`, `(doesn't|does not) match the checksums?`)
	inconsistent    = phrases(`Inconsistent dependency lock file`, `does not match configured version constraint`)
	providerSilent  = phrases(`^(Plugin did not respond|Request cancell?ed|Plugin error).*ApplyResourceChange`)
	earlySave       = phrases(`Error saving current state`)
	notUnlocked     = phrases(`Error releasing the state lock`, `Error unlocking`)
	providerNoStart = phrases(`Unrecognized remote plugin message`, `failed to instantiate provider`, `permission denied`)
	exists          = phrases(`Workspace "[^"]+" already exists`)
	creationLock    = phrases(`already locked for workspace creation`)
	crash           = phrases(`panic:`, `fatal error:`, `goroutine \d+ \[`)
	missingProvider = regexp.MustCompile(`(?:unavailable provider "|state requires provider |` +
		`list of available versions for provider )([\w.:-]+(?:/[\w-]+){1,2})`)
)

func phrases(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

// line undoes the engine's word wrapping.
func (d Diagnostic) line() string {
	return strings.Join(strings.Fields(d.Summary+" "+d.Detail), " ")
}

func (d Diagnostic) says(phrase *regexp.Regexp) bool {
	return !authored.MatchString(d.Summary) && phrase.MatchString(d.line())
}

func (s *Stream) says(phrase *regexp.Regexp) bool {
	return slices.ContainsFunc(s.Errors, func(d Diagnostic) bool { return d.says(phrase) })
}

// Transient reports whether the failure may go away by itself.
func (s *Stream) Transient() bool {
	return s.says(transient) && !s.says(lasting) &&
		!slices.ContainsFunc(s.Errors, func(d Diagnostic) bool { return authored.MatchString(d.Summary) })
}

// Stale reports whether a saved plan was refused because its state has moved on.
func (s *Stream) Stale() bool { return len(s.Hooks) == 0 && s.says(stale) }

// SaveFailed reports whether the backend refused the new state.
func (s *Stream) SaveFailed() bool {
	return slices.ContainsFunc(s.Errors, func(d Diagnostic) bool { return unsaved.MatchString(d.Summary) })
}

// DropPushAdvice removes the engine's advice on an unsaved state: the file that
// it names is moved away, and the command that it gives can erase another's apply.
func (s *Stream) DropPushAdvice() {
	s.Errors = slices.DeleteFunc(s.Errors, func(d Diagnostic) bool { return d.says(pushAdvice) })
}

// Reported lists the errors for people: each once for a line, without init's preamble to them.
func (s *Stream) Reported() []Diagnostic {
	var reported []Diagnostic
	seen := map[Diagnostic]bool{}
	for _, d := range s.Errors {
		d.Range = tfjson.Range{Filename: d.Range.Filename, Start: tfjson.Pos{Line: d.Range.Start.Line}}
		if !seen[d] && (len(s.Errors) == 1 || !d.says(preamble)) {
			reported, seen[d] = append(reported, d), true
		}
	}
	return reported
}

// LacksVariable reports whether a variable without a default was not set.
func (s *Stream) LacksVariable() bool { return s.says(unsetVariable) }

// UndeclaredVariable reads the warning of a value in a tfvars file that no variable takes.
func (d Diagnostic) UndeclaredVariable() (variable, file string, ok bool) {
	if match := undeclared.FindStringSubmatch(d.Detail); match != nil {
		return match[1], match[2], true
	}
	return "", "", false
}

// ChecksumMismatch reports whether a provider's package differs from the lock file.
func (s *Stream) ChecksumMismatch() bool { return s.says(checksum) }

// InconsistentLocks reports whether the module's requirements differ from the lock file.
func (s *Stream) InconsistentLocks() bool { return s.says(inconsistent) }

// CouldNotExecute reports whether a provider or a script failed to start.
func (s *Stream) CouldNotExecute() bool { return s.says(providerNoStart) }

// WorkspaceExists reports whether a workspace could not be created because it is there.
func (s *Stream) WorkspaceExists() bool { return s.says(exists) }

// MissingProvider names a provider that is needed and not installed, if there is one.
func (s *Stream) MissingProvider() string {
	for _, d := range s.Errors {
		if match := missingProvider.FindStringSubmatch(d.line()); match != nil {
			return match[1]
		}
	}
	return ""
}

// A Lock describes the holder of a state.
type Lock struct{ ID, Who, Operation, Created string }

// HeldLock returns the lock that stopped the command, or nil. A backend that
// merely could not be asked for its lock does not count.
func (s *Stream) HeldLock() *Lock {
	i := slices.IndexFunc(s.Errors, func(d Diagnostic) bool {
		otherCause := d.says(transient) || d.says(lasting)
		return d.says(lockFailure) && d.says(locked) && (!otherCause || strings.Contains(d.line(), "already locked"))
	})
	if i < 0 || len(s.Hooks) > 0 {
		return nil
	}
	lock := new(Lock)
	fields := map[string]*string{"ID": &lock.ID, "Who": &lock.Who, "Operation": &lock.Operation, "Created": &lock.Created}
	for _, match := range lockField.FindAllStringSubmatch(s.Errors[i].Detail, -1) {
		*fields[match[1]] = strings.TrimSpace(match[2])
	}
	// The http backend describes the caller where it cannot read the holder, and in older engines always.
	if match := httpHolder.FindStringSubmatch(s.Errors[i].line()); match != nil && match[1] != lock.ID {
		return &Lock{ID: match[1]}
	} else if match == nil && strings.Contains(s.Errors[i].line(), "HTTP remote state") {
		return &Lock{}
	}
	return lock
}

// MayHoldLock reports whether a command that locks the state may have left it locked.
func (o *Outcome) MayHoldLock() bool {
	// Without a word from the engine nothing is certain, and the second interrupt does not wait for the backend.
	return o.Died() || o.says(notUnlocked) || o.Abandoned || o.ExitCode == 1 && len(o.Errors) == 0
}

// Started lists the objects that an apply began to work on.
func (s *Stream) Started() []string {
	return s.addresses(func(h Hook) bool { return h.Type == HookStart && h.Action != "read" })
}

// Unanswered lists the objects whose provider died while it was creating them.
// They may exist, and no state records them.
func (s *Stream) Unanswered() []string {
	silent := slices.DeleteFunc(slices.Clone(s.Errors), func(d Diagnostic) bool { return !d.says(providerSilent) })
	return s.addresses(func(h Hook) bool {
		return h.Type == HookErrored && h.Action == "create" &&
			slices.ContainsFunc(silent, func(d Diagnostic) bool { return d.Address == "" || d.Address == h.Resource.Address })
	})
}

func (s *Stream) addresses(keep func(Hook) bool) []string {
	var addresses []string
	for _, hook := range s.Hooks {
		if keep(hook) {
			addresses = append(addresses, hook.Resource.Address)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// Concluded reports whether an apply got past saving its state, or failing to.
// The engines hold their summary and their errors back until then, except about
// the save that an interrupt sets off. A crash prints to standard error.
func (s *Stream) Concluded() bool {
	return s.Summary != nil || slices.ContainsFunc(s.Errors, func(d Diagnostic) bool { return !d.Unstructured && !d.says(earlySave) })
}

// Sound reports whether the stream has no error, and the engine did not crash.
func (s *Stream) Sound() bool {
	return !slices.ContainsFunc(s.Errors, func(d Diagnostic) bool { return !d.Unstructured || d.says(crash) })
}

// CreationCollided reports whether a workspace could not be made because
// PostgreSQL has one lock for making any of them.
func (s *Stream) CreationCollided() bool { return s.says(creationLock) }

// FromModule reports whether the diagnostic is about the module's own code.
func (d Diagnostic) FromModule() bool { return d.Range.Filename != "" && d.Address == "" }

// IsFailedCheck reports whether the detail is the error_message of a condition that does not hold.
func (d Diagnostic) IsFailedCheck() bool { return authored.MatchString(d.Summary) }

// IsSensitiveOutput reports whether an output that is not marked sensitive has a sensitive value.
func (d Diagnostic) IsSensitiveOutput() bool { return d.Summary == "Output refers to sensitive values" }

// SensitiveForEach reports whether a for_each was given a sensitive value.
func (s *Stream) SensitiveForEach() bool {
	return s.says(phrases(`^Invalid for_each argument Sensitive values`))
}

// UnmetVersion reports whether the engine fails a required_version, of any module.
func (s *Stream) UnmetVersion() bool { return s.says(phrases(`^Unsupported \w+ Core version`)) }

// ForeignState reports whether the state is one that this engine cannot read.
func (s *Stream) ForeignState() bool { return s.says(phrases(`Unsupported state file format`)) }

// DiskFull reports whether the engine ran out of room.
func (s *Stream) DiskFull() bool { return s.says(phrases(`: no space left on device`)) }

// FailedActions lists the action blocks that failed. No later plan invokes them again.
func (s *Stream) FailedActions() []string { return s.failedActions }

// CompletedActions has the address of an action block for each time that it succeeded.
// An apply that fails may skip some of its plan's [Stream.Invocations] for good.
func (s *Stream) CompletedActions() []string { return s.completedActions }

// Tainted lists the objects that were created and whose provisioners then failed.
func (s *Stream) Tainted() []string {
	return s.addresses(func(h Hook) bool {
		return h.Type == HookErrored && h.Action == "create" && slices.Contains(s.provisioned, h.Resource.Address)
	})
}

package recovery

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// A state, and lines of an engine's output.
const (
	wholeState  = `{"version":4,"terraform_version":"1.9.0","serial":2,"lineage":"first"}`
	started     = `{"type":"apply_start","hook":{"resource":{"addr":"t.db"},"action":"create"}}` + "\n"
	provisioned = `{"type":"provision_start","hook":{"resource":{"addr":"t.db"}}}` + "\n"
	errored     = `{"type":"apply_errored","hook":{"resource":{"addr":"t.db"},"action":"create"}}` + "\n"
	torn        = `{"type":"apply_st`
	finished    = `{"type":"change_summary","changes":{"add":1}}` + "\n"
	gaveUp      = `{"type":"log","@message":"\nTwo interrupts received. Exiting immediately."}` + "\n"
	dumped      = `{"type":"log","@message":"Emergency state dump","state":` + wholeState + "}\n"
)

func failed(summary string) string {
	return fmt.Sprintf(`{"type":"diagnostic","diagnostic":{"severity":"error","summary":%q}}`+"\n", summary)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func TestAnEntryHasOneHolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "entry")
	first, err := Open(t.Context(), dir, 0)
	must(t, err)
	if _, err := Open(t.Context(), dir, 0); !errors.Is(err, ErrBusy) {
		t.Fatalf("a second holder got %v", err)
	}
	time.AfterFunc(2*pollInterval, first.Close)
	second, err := Open(t.Context(), dir, time.Hour)
	must(t, err)
	second.Close()
}

func TestHowAnApplyIsSettled(t *testing.T) {
	exit := func(code, interrupts int) *tf.Outcome {
		return &tf.Outcome{Exit: engine.Exit{ExitCode: code, Interrupts: interrupts}}
	}
	refused, db, all := failed("Failed to save state"), []string{"t.db"}, []string{"t.db", "t.vm"}
	for name, test := range map[string]struct {
		outcome      *tf.Outcome // nil if the host was killed
		output, file string
		rebooted     bool

		unsaved  bool
		unknown  string
		suspects []string
	}{
		"success":                      {outcome: exit(0, 0), output: started + finished},
		"failure":                      {outcome: exit(1, 0), output: started + failed("No quota")},
		"interrupted":                  {outcome: exit(1, 1), output: started + failed("execution halted")},
		"interrupted as it starts":     {outcome: exit(-1, 1)},
		"interrupted twice":            {outcome: exit(1, 2), output: started, unknown: "grace period", suspects: db},
		"killed":                       {outcome: exit(-1, 0), output: started, unknown: "died", suspects: db},
		"crashed":                      {outcome: exit(11, 0), output: started, unknown: "died", suspects: db},
		"failed without a word":        {outcome: exit(1, 0), output: started, unknown: "did not say", suspects: all},
		"no room for its errors":       {outcome: exit(1, 0), output: started + torn},
		"no room, and refused":         {outcome: exit(1, 0), output: started + torn, file: wholeState, unsaved: true},
		"no room on either disk":       {outcome: exit(1, 0), output: started + torn, file: wholeState[:20], unknown: "neither", suspects: all},
		"no room to explain an object": {outcome: exit(1, 0), output: started + errored + torn, unknown: "could not write", suspects: db},
		"no room after a provisioner":  {outcome: exit(1, 0), output: started + provisioned + errored + torn},
		"orphan refused, with no room": {output: started + torn, file: wholeState, unsaved: true},
		"refused":                      {outcome: exit(1, 0), output: started + refused, file: wholeState, unsaved: true},
		"refused, on a full disk":      {outcome: exit(1, 0), output: started + dumped + refused, file: wholeState[:20], unsaved: true},
		"refused, with no copy":        {outcome: exit(1, 0), output: started + refused, file: wholeState[:20], unknown: "no copy", suspects: db},
		"orphan that never started":    {},
		"orphan that finished":         {output: started + finished},
		"orphan that failed":           {output: started + failed("execution halted")},
		"orphan that was refused":      {output: started + refused, file: wholeState, unsaved: true},
		"orphan that dumped":           {output: started + dumped + refused, unsaved: true},
		"orphan interrupted twice":     {output: started + gaveUp + failed("operation canceled"), unknown: "twice", suspects: db},
		"orphan that was killed":       {output: started, unknown: "died", suspects: db},
		"orphan killed as it stopped":  {output: started + failed("Error saving current state"), unknown: "died", suspects: db},
		"loss of power":                {rebooted: true, unknown: "machine stopped", suspects: all},
	} {
		t.Run(name, func(t *testing.T) {
			dir, module := filepath.Join(t.TempDir(), "entry"), t.TempDir()
			entry, err := Open(t.Context(), dir, 0)
			must(t, err)
			must(t, entry.Begin(Record{ModuleDir: module, Planned: map[string]string{Key("t.db"): "t.db", Key("t.vm"): "t.vm"}}))
			write(t, dir, "stdout", test.output)
			if test.file != "" {
				write(t, module, StateFile, test.file)
			}
			if test.rebooted {
				entry.Record.Boot = "an earlier boot"
				must(t, entry.Save())
			}
			if test.outcome != nil {
				stream, err := tf.Replay(dir)
				must(t, err)
				test.outcome.Stream = *stream
				must(t, entry.Settle(test.outcome))
			}
			entry.Close()

			got, err := Peek(t.Context(), dir, 0)
			must(t, err)
			if !test.unsaved && test.unknown == "" {
				if left, _ := os.ReadDir(filepath.Dir(dir)); got != nil || len(left) > 0 {
					t.Fatalf("left %+v in %v", got, left)
				}
				return
			}
			if got == nil || got.Unsaved != test.unsaved || (got.Unknown == "") != (test.unknown == "") ||
				!strings.Contains(got.Unknown, test.unknown) || !cmp.Equal(got.Suspects, test.suspects) {
				t.Fatalf("got %+v", got)
			}
			if saved, _ := os.ReadFile(entry.StatePath()); (string(saved) == wholeState) != test.unsaved {
				t.Errorf("the saved state is %q", saved)
			}
			if _, err := os.Stat(filepath.Join(dir, "stdout")); err == nil {
				t.Error("the engine's output is kept")
			}
		})
	}
}

func TestUnmoved(t *testing.T) {
	at := func(lineage string, serial uint64, objects state.Objects) *state.State {
		return &state.State{Mark: state.Mark{Lineage: lineage, Serial: serial}, Objects: objects}
	}
	base, partial := at("first", 3, nil), at("first", 4, state.Objects{"our db": "db-1"})
	unsaved := at("first", 6, state.Objects{"our db": "db-1", "our vm": "vm-1"})
	theirs := at("first", 4, state.Objects{"their db": "db-2"})
	blind, seen := Record{Base: base.Mark}, Record{Base: base.Mark, After: &partial.Mark}
	for name, test := range map[string]struct {
		record  Record
		current *state.State
		want    bool
	}{
		"as it was":              {blind, base, true},
		"still never written":    {Record{}, at("made up", 0, nil), true},
		"our own partial save":   {blind, partial, true},
		"another's apply":        {blind, theirs, false},
		"another's first deploy": {Record{}, at("second", 1, nil), false},
		"as it was last seen":    {seen, partial, true},
		"written meanwhile":      {seen, theirs, false},
		"written since then":     {seen, at("first", 5, partial.Objects), false},
	} {
		if got := test.record.Unmoved(test.current, unsaved); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

package tf

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tfjson "github.com/hashicorp/terraform-json"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/state"
)

var engines = []string{"tofu", "terraform"}

func must(t testing.TB, err error) {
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

func recording(t testing.TB, engine string) *txtar.Archive {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", engine+".txtar"))
	must(t, err)
	return archive
}

// samples replays real output. Its keys are ENGINE/NAME.
func samples(t *testing.T) map[string]*Stream {
	t.Helper()
	streams := map[string]*Stream{}
	for _, engine := range engines {
		dir, archive := t.TempDir(), recording(t, engine)
		must(t, txtar.Write(archive, dir))
		for _, file := range archive.Files {
			name := filepath.Dir(file.Name)
			stream, err := Replay(filepath.Join(dir, name))
			must(t, err)
			streams[engine+"/"+name] = stream
		}
	}
	return streams
}

func readText(text string) *Stream {
	stream := new(Stream)
	newReader(stream, strings.NewReader(text)).finish()
	return stream
}

func diagnosticLine(summary, detail string) string {
	const line = `{"@level":"error","@message":"Error: %s","diagnostic":{"summary":%[1]q,"detail":%q},"type":"diagnostic"}`
	return fmt.Sprintf(line+"\n", summary, detail)
}

func hookLine(kind, address, action string) string {
	return fmt.Sprintf(`{"@level":"info","hook":{"resource":{"addr":%q},"action":%q},"type":%q}`+"\n", address, action, kind)
}

func TestWhatRealOutputHolds(t *testing.T) {
	all := samples(t)
	for _, engine := range engines {
		sample := func(name string) *Stream { return all[engine+"/"+name] }
		equal(t, sample("check").OutputActions, map[string]string{"o": "create"})
		equal(t, sample("check-apply").Outputs.Texts(), map[string]string{"o": "1"})
		equal(t, sample("provisioner").Tainted(), []string{"terraform_data.x"})
		equal(t, state.IsWhole(sample("dumped").StateDump), true)
		equal(t, sample("locked-text").HeldLock(), &Lock{"one", "me@here", "OperationTypeApply", "2026-01-02 03:04:05 +0000 UTC"})

		var warnings []string
		for _, d := range sample("check").Warnings {
			if d.IsUndeclaredValue() {
				warnings = append(warnings, "undeclared")
			} else if d.IsFailedCheck() {
				warnings = append(warnings, d.Detail)
			}
		}
		equal(t, warnings, []string{"undeclared", "certificate expires soon"})

		for _, name := range []string{"validation-text", "validation-colour"} {
			equal(t, sample(name).Errors[0], Diagnostic{
				Summary: "Invalid value for variable", Detail: "Bad.", Unstructured: true,
				Range: tfjson.Range{Filename: "main.tf", Start: tfjson.Pos{Line: 1}},
			})
		}
	}

	const ok, migrate, late = "action.local_command.ok", "action.local_command.migrate", "action.local_command.late"
	plan, apply := all["terraform/action-plan"], all["terraform/action-failed"]
	equal(t, plan.Invocations, []string{ok, migrate, late})
	equal(t, plan.Summary, &Summary{Add: 1, Invoke: 3})
	equal(t, [][]string{apply.CompletedActions(), apply.FailedActions()}, [][]string{{ok}, {migrate}})

	for name, stream := range all {
		for _, d := range slices.Concat(stream.Errors, stream.Warnings) {
			if strings.ContainsAny(d.line(), "\x1b╷│╵├─") {
				t.Errorf("%s keeps a colour or a frame: %q", name, d.line())
			}
		}
	}
}

func TestADestroyProvisionerTaintsNothing(t *testing.T) {
	stream := readText(hookLine(HookStart, "t.a", "delete") + hookLine(provisionStart, "t.a", "") + hookLine(HookComplete, "t.a", "delete") +
		hookLine(HookStart, "t.a", "create") + hookLine(HookErrored, "t.a", "create"))
	equal(t, stream.Tainted(), nil)
}

func TestAMessageThatFollowsATornOneIsRead(t *testing.T) {
	torn := hookLine(HookStart, "t.a", "create")[:40]
	stream := readText(torn + diagnosticLine("No quota", ""))
	equal(t, stream.Errors, []Diagnostic{{Summary: "No quota"}})
	equal(t, stream.Garbled, true)
	equal(t, readText(torn+hookLine("provision_progress", "t.a", "")).Garbled, true)
}

func TestOnlyAStatesValuesAreKeptWhateverTheirSize(t *testing.T) {
	huge := strings.Repeat("x", longestLine)
	stream := readText(diagnosticLine("Huge", huge) + diagnosticLine("Long", "first\n"+huge[:longestText]+"\nlast") +
		`{"@level":"info","@message":"Outputs: 1","outputs":{"o":{"value":"` + huge + `"}},"type":"outputs"}` + "\n" +
		`{"@level":"info","@message":"Emergency state dump","state":"` + huge + `","type":"log"}`)
	equal(t, stream.Errors, []Diagnostic{
		{Severity: "error", Summary: "Huge", Detail: tooLong}, {Summary: "Long", Detail: "first\n" + tooLong + "\nlast"},
	})
	equal(t, []int{len(stream.Outputs.Texts()["o"]), len(stream.StateDump) - len(`""`)}, []int{len(huge), len(huge)})
	equal(t, stream.Garbled, false)
}

func TestManyLongErrorsKeepTheirSummaries(t *testing.T) {
	stream := &Stream{textKept: textBudget}
	for range 3 {
		stream.addDiagnostic(Diagnostic{Summary: "Failed", Detail: strings.Repeat("x", 2*shortText)})
	}
	equal(t, len(stream.Errors[0].Detail), 2*shortText)
	equal(t, stream.Errors[2], Diagnostic{Summary: "Failed", Detail: tooLong + "\n"})
}

func TestALongStandardErrorKeepsItsEnds(t *testing.T) {
	dir := t.TempDir()
	text := "first\n" + strings.Repeat("x", 3*longestText) + "\npanic: last"
	must(t, os.WriteFile(filepath.Join(dir, engine.StderrFile), []byte(text), 0o600))
	stream, err := Replay(dir)
	must(t, err)
	equal(t, stream.Errors, []Diagnostic{{Summary: "first", Detail: tooLong + "\npanic: last", Unstructured: true}})
	equal(t, stream.Sound(), false)
}

// FuzzStream also checks that no text of the module's gives a cause.
func FuzzStream(f *testing.F) {
	for _, file := range recording(f, "terraform").Files {
		f.Add(string(file.Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		stream := readText(text)
		stream.addText(text)
		causes(stream)
		stream.Reported()

		for _, d := range []Diagnostic{
			{Summary: "Error in function call", Detail: text, Range: tfjson.Range{Filename: "main.tf"}},
			{Summary: "External Program Execution Failed", Detail: text, Address: "data.external.x"},
		} {
			stream := new(Stream)
			stream.addDiagnostic(d)
			if got := causes(stream); got != "" && got != "no-exec" {
				t.Errorf("%s: got %s", d.Summary, got)
			}
		}
	})
}

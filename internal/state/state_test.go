package state

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	sample = `{"version": 4, "terraform_version": "1.9.0", "serial": 3, "lineage": "first",
		"outputs": {"name": {"value": "web"}},
		"resources": [
			{"mode": "data", "type": "t", "name": "read", "instances": [{"attributes": {}}]},
			{"mode": "managed", "type": "t", "name": "vm", "instances": [{"index_key": 0, "attributes": {"id": "1", "size": 2}}]}]}`
	encrypted = `{"serial": 3, "lineage": "first", "meta": {}, "encrypted_data": "AAAA", "encryption_version": "v0"}`
)

func TestRead(t *testing.T) {
	got, err := Read(strings.NewReader(sample + "\nWarning: something"))
	if err != nil {
		t.Fatal(err)
	}
	// Recovery records store these digests, so they can never change.
	want := &State{Mark{"first", 3}, Outputs{"name": {Value: json.RawMessage(`"web"`)}}, Objects{
		"4eceed2a3299dcd11ec15ac5": "1de45b4234db6d371fa20f56", "682c02f46afba754cc586d35": "4a2bf24f1581e833fc0e193a",
	}, 1, got.identities}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(State{})); diff != "" {
		t.Error(diff)
	}
	if empty, err := Read(strings.NewReader("\n")); err != nil || empty.Mark != (Mark{}) {
		t.Errorf("a state that was never written: %v, %v", empty, err)
	}
	if _, err := Read(strings.NewReader(encrypted)); !errors.Is(err, ErrEncrypted) {
		t.Errorf("an encrypted state: %v", err)
	}
	for _, bad := range []string{`{"version": 5}`, `{"version": "hidden"}`, `{"hidden`} {
		if _, err := Read(strings.NewReader(bad)); err == nil || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestInPlanHasTheStoredObjectsAndTheRefreshedOutputs(t *testing.T) {
	var packed bytes.Buffer
	plan := zip.NewWriter(&packed)
	for name, text := range map[string]string{"tfstate-prev": sample, "tfstate": `{"version": 4, "serial": 3, "outputs": {"name": {"value": "new"}}}`} {
		entry, _ := plan.Create(name)
		_, _ = entry.Write([]byte(text))
	}
	path := filepath.Join(t.TempDir(), "plan")
	if err := errors.Join(plan.Close(), os.WriteFile(path, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got, err := InPlan(path); err != nil || got.Serial != 3 || len(got.Objects) != 2 || got.Refreshed.Texts()["name"] != "new" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOnlyACompleteStateIsWhole(t *testing.T) {
	for _, whole := range []string{sample, encrypted} {
		if !IsWhole([]byte(whole)) || IsWhole([]byte(whole[:len(whole)-9])) || IsWhole(nil) {
			t.Errorf("wrong about %s", whole)
		}
	}
}

// objects reads words such as "db@1=small": an address, an ID and a size.
func objects(t *testing.T, words string) Objects {
	t.Helper()
	var resources []string
	for word := range strings.FieldsSeq(words) {
		name, rest, _ := strings.Cut(word, "@")
		id, size, _ := strings.Cut(rest, "=")
		resources = append(resources, fmt.Sprintf(
			`{"mode": "managed", "type": "t", "name": %q, "instances": [{"attributes": {"id": %q, "size": %q}}]}`, name, id, size))
	}
	read, err := Read(strings.NewReader(`{"version": 4, "resources": [` + strings.Join(resources, ",") + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return read.Objects
}

func TestOurOwnPartialSaveIsToldFromAnothersApply(t *testing.T) {
	const before, after = "kept@1 changed@2=s old@3 deleted@4 nameless@=s", "kept@1 changed@2=l moved@3 created@5 nameless@=l"
	for name, test := range map[string]struct {
		current        string
		replacements   int
		between, known bool
	}{
		"before":                 {before, 0, true, true},
		"after":                  {after, 0, true, true},
		"half-way":               {"kept@1 changed@2=l old@3 nameless@=s created@5", 0, true, true},
		"amid a replacement":     {"kept@1 old@3 nameless@=s", 1, true, true},
		"gone, and not replaced": {"kept@1 old@3 nameless@=s", 0, false, true},
		"another's deletion":     {"changed@2=s old@3 nameless@=s", 1, false, true},
		"another's change":       {"kept@1 changed@2=m old@3 nameless@=m", 0, false, true},
		"another's twin of ours": {before + " created@9", 0, false, false},
		"another's, with no ID":  {before + " other@=m", 0, false, false},
	} {
		current, before, after := objects(t, test.current), objects(t, before), objects(t, after)
		between, known := current.Between(before, after, test.replacements), current.Known(before, after)
		if between != test.between || known != test.known {
			t.Errorf("%s: between %t, known %t", name, between, known)
		}
	}
}

func TestOutputsAsText(t *testing.T) {
	var outputs Outputs
	if err := json.Unmarshal([]byte(`{"text": {"value": "a<b"}, "null": {"value": null}, "hidden": {"value": 1, "sensitive": true},
		"object": {"value": {"z": 12345678901234567890, "a": "\u003c"}}}`), &outputs); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"text": "a<b", "hidden": "1", "object": `{"a":"<","z":12345678901234567890}`}, outputs.Texts()); diff != "" {
		t.Error(diff)
	}
}

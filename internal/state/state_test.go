package state

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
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
	want := &State{Mark{"first", 3}, Outputs{"name": {Value: json.RawMessage(`"web"`)}}, Objects{"7a73049457b65d19a8dccfac": "93a03c0e99b08dba4969f14a"}}
	if diff := cmp.Diff(want, got); diff != "" {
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
	if got, err := InPlan(path); err != nil || got.Serial != 3 || len(got.Objects) != 1 || got.Outputs.Public()["name"] != "new" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAStateIsCutOutOfTextEvenIfItIsIncomplete(t *testing.T) {
	for _, whole := range []string{sample, encrypted} {
		before, state, after, found := Cut([]byte("before\n" + whole + "\nafter"))
		if !found || string(before) != "before\n" || string(state) != whole || string(after) != "\nafter" || !IsWhole(state) {
			t.Errorf("got %q, %q, %q", before, state, after)
		}
		before, state, after, found = Cut([]byte("before\n" + whole[:len(whole)-9]))
		if !found || string(before) != "before\n" || after != nil || IsWhole(state) {
			t.Errorf("got %q, %q, %q", before, state, after)
		}
	}
	if _, _, _, found := Cut([]byte(`Error: {"version": 2}`)); found || IsWhole(nil) {
		t.Error("found a state where there is none")
	}
}

func TestBetween(t *testing.T) {
	before := Objects{"kept": "1", "changed": "1", "deleted": "1"}
	after := Objects{"kept": "1", "changed": "2", "created": "1"}
	for name, test := range map[string]struct {
		objects Objects
		want    bool
	}{
		"before":                 {before, true},
		"after":                  {after, true},
		"half-way":               {Objects{"kept": "1", "changed": "2", "deleted": "1"}, true},
		"amid a replacement":     {Objects{"kept": "1"}, true},
		"another's deletion":     {Objects{"changed": "1", "deleted": "1"}, false},
		"another's change":       {Objects{"kept": "1", "changed": "3"}, false},
		"another's twin of ours": {Objects{"kept": "1", "changed": "2", "created": "9"}, false},
	} {
		if got := test.objects.Between(before, after); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestPublicOutputs(t *testing.T) {
	var outputs Outputs
	if err := json.Unmarshal([]byte(`{"text": {"value": "a<b"}, "null": {"value": null}, "hidden": {"value": 1, "sensitive": true},
		"object": {"value": {"z": 12345678901234567890, "a": "\u003c"}}}`), &outputs); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"text": "a<b", "object": `{"a":"<","z":12345678901234567890}`}, outputs.Public()); diff != "" {
		t.Error(diff)
	}
}

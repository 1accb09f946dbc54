package snapshot

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
)

const sampleState = `{"version":4,"serial":7,"lineage":"sample"}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) Store {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	must(t, err)
	return Store{Dir: t.TempDir(), Key: key, Keep: 2}
}

func TestTheSampleOfVersion1Opens(t *testing.T) {
	text, err := os.ReadFile("testdata/v1/key.txt")
	must(t, err)
	key, err := age.ParseX25519Identity(strings.TrimSpace(string(text)))
	must(t, err)
	store := Store{Dir: "testdata/v1", Key: key}
	headers, failures, err := store.List("state")
	must(t, errors.Join(append(failures, err)...))
	if len(headers) != 1 || headers[0].Serial != 7 || headers[0].Version != "1.0.0" || headers[0].Created.IsZero() {
		t.Fatalf("got %+v", headers)
	}
	if state, err := store.Load("state", headers[0].ID); err != nil || string(state) != sampleState {
		t.Fatalf("got %s, %v", state, err)
	}
}

func TestASnapshotNeedsItsKeyItsStateAndAllItsBytes(t *testing.T) {
	store := newStore(t)
	saved, err := store.Save(Header{StateID: "a"}, bytes.Repeat([]byte(sampleState), 4000))
	must(t, err)
	file, err := os.ReadFile(store.path("a", saved.ID))
	must(t, err)

	if _, err := (Store{Dir: store.Dir, Key: newStore(t).Key}).Load("a", saved.ID); err == nil {
		t.Error("another key has opened it")
	}
	must(t, os.CopyFS(filepath.Join(store.Dir, "b"), os.DirFS(filepath.Join(store.Dir, "a"))))
	if _, err := store.Load("b", saved.ID); !errors.Is(err, ErrOtherState) {
		t.Errorf("a copy among another state's: %v", err)
	}
	if _, err := store.Load("b", "../a/"+saved.ID); !errors.Is(err, ErrUnknown) {
		t.Errorf("a path as the ID: %v", err)
	}
	must(t, os.WriteFile(store.path("a", saved.ID), file[:len(file)-1], 0o600))
	if _, err := store.Load("a", saved.ID); err == nil {
		t.Error("it opened though it was cut short")
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	const id = "20260101T000000.000Z-abcd"
	store := newStore(t)
	must(t, os.Mkdir(filepath.Join(store.Dir, "a"), 0o700))
	for fields, opens := range map[string]bool{`"format":1`: true, `"format":2`: false, `"format":1,"zipped":true`: false} {
		var file bytes.Buffer
		plain, err := age.Encrypt(&file, store.Key.Recipient())
		must(t, err)
		_, err = plain.Write([]byte(`{"id":"` + id + `","state_id":"a",` + fields + "}\n" + sampleState))
		must(t, errors.Join(err, plain.Close()))
		must(t, os.WriteFile(store.path("a", id), file.Bytes(), 0o600))
		if _, err := store.Load("a", id); (err == nil) != opens {
			t.Errorf("%s: %v", fields, err)
		}
	}
}

func TestOnlyTheNewestAreKept(t *testing.T) {
	store := newStore(t)
	for serial := range uint64(3) {
		saved, err := store.Save(Header{StateID: "a", Serial: serial}, nil)
		must(t, err)
		store.Prune("a", saved.ID)
		time.Sleep(2 * time.Millisecond) // An ID tells milliseconds apart.
	}
	if headers, _, err := store.List("a"); err != nil || len(headers) != 2 || headers[0].Serial != 2 || headers[1].Serial != 1 {
		t.Fatalf("got %+v, %v", headers, err)
	}
}

// Package state reads the few things that tfdeploy needs from a state file.
package state

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
)

// ErrEncrypted is returned for a state that only OpenTofu can read.
var ErrEncrypted = errors.New("the state is encrypted")

// A Mark identifies one version of a state. It is zero where there is no state yet.
type Mark struct {
	Lineage string `json:"lineage"`
	Serial  uint64 `json:"serial"`
}

// Equal reports whether both mark the same version. A state that was never
// written has no lineage, or one that the engine makes up each time it looks.
func (m Mark) Equal(other Mark) bool {
	return m.Serial == other.Serial && (m.Lineage == other.Lineage || m.Serial == 0)
}

// A State is a state file without its attributes.
type State struct {
	Mark
	Outputs Outputs
	Objects Objects
}

type file struct {
	Mark
	Version   int             `json:"version"`
	Encrypted json.RawMessage `json:"encrypted_data"`
	Outputs   Outputs         `json:"outputs"`
	Resources []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Name      string `json:"name"`
		Instances []struct {
			Key        json.RawMessage `json:"index_key"`
			Attributes json.RawMessage `json:"attributes"`
		} `json:"instances"`
	} `json:"resources"`
}

// Read parses a state. Empty input is a state that was never written.
func Read(r io.Reader) (*State, error) {
	const knownVersion = 4
	var f file
	// A decoder stops at the end of the JSON, after which warnings may follow.
	switch err := json.NewDecoder(r).Decode(&f); {
	case errors.Is(err, io.EOF):
		return &State{}, nil
	case err != nil:
		return nil, errors.New("the state is not valid JSON") // The cause might quote it.
	case f.Encrypted != nil:
		return nil, ErrEncrypted
	case f.Version != knownVersion:
		return nil, fmt.Errorf("the state has the unknown format version %d", f.Version)
	}
	s := &State{Mark: f.Mark, Outputs: f.Outputs, Objects: Objects{}}
	for _, r := range f.Resources {
		for _, i := range r.Instances {
			if r.Mode == "managed" {
				s.Objects.add(r.Type, fmt.Sprint([]string{r.Module, r.Name, string(i.Key)}), i.Attributes)
			}
		}
	}
	for name, output := range f.Outputs {
		s.Objects[digest("output", name, canonical(output.Value))] = digest("output", name)
	}
	return s, nil
}

// ReadFile is [Read] for a file.
func ReadFile(path string) (*State, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// InPlan reads the state that a saved plan starts from, which spares asking the
// engine. The plan's format is the engine's own, so callers need a fallback.
func InPlan(path string) (*State, error) {
	plan, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	refreshed, err := readEntry(plan, "tfstate")
	if err != nil {
		return nil, err
	}
	stored, err := readEntry(plan, "tfstate-prev")
	if err != nil {
		return nil, err
	}
	refreshed.Objects = stored.Objects
	return refreshed, nil
}

// ValuesInPlan returns the parts of a saved plan that hold values, in no
// particular format. It returns none of a plan that is encrypted.
func ValuesInPlan(path string) (parts []string, err error) {
	plan, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer plan.Close()
	for _, name := range []string{"tfplan", "tfstate"} {
		part, err := fs.ReadFile(plan, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		parts = append(parts, string(part))
	}
	return parts, nil
}

func readEntry(plan *zip.ReadCloser, name string) (*State, error) {
	entry, err := plan.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return Read(entry)
}

// IsWhole reports whether data is a complete state file, encrypted or not.
func IsWhole(data []byte) bool {
	_, err := Read(bytes.NewReader(data))
	return json.Valid(data) && (err == nil || errors.Is(err, ErrEncrypted))
}

var opening = regexp.MustCompile(`\{\s*"(version|serial)":\s*\d+,\s*"(terraform_version|lineage)"`)

// Cut finds a state in other text. One that was cut short takes all that follows it.
func Cut(text []byte) (before, state, after []byte, found bool) {
	at := opening.FindIndex(text)
	if at == nil {
		return text, nil, nil, false
	}
	var raw json.RawMessage
	if json.NewDecoder(bytes.NewReader(text[at[0]:])).Decode(&raw) != nil {
		return text[:at[0]], text[at[0]:], nil, true
	}
	return text[:at[0]], raw, text[at[0]+len(raw):], true
}

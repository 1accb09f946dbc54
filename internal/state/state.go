// Package state reads the few things that tfdeploy needs from a state file.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/manent-deployer/tfdeploy/internal/address"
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
	// Managed counts the objects, without data sources and outputs.
	Managed int
	// identities has each object's identity, by its address. A data source has none.
	identities map[string][]string
}

// IsNew reports whether nothing was deployed to the state, or all of it was retired.
func (s *State) IsNew() bool { return s.Managed == 0 && len(s.Outputs) == 0 }

// MissingFrom lists the addresses of the objects that another state does not know, under any address.
func (s *State) MissingFrom(other *State) (addresses []string) {
	known := map[string]int{}
	for _, identities := range other.identities {
		for _, identity := range identities {
			known[identity]++
		}
	}
	// Some types give all their objects one ID, so those at the same address are paired first.
	var moved []string
	for _, at := range slices.Sorted(maps.Keys(s.identities)) {
		if slices.Equal(s.identities[at], other.identities[at]) {
			for _, identity := range s.identities[at] {
				known[identity]--
			}
		} else {
			moved = append(moved, at)
		}
	}
	for _, at := range moved {
		for _, identity := range s.identities[at] {
			if known[identity]--; known[identity] < 0 {
				addresses = append(addresses, at)
			}
		}
	}
	return slices.Compact(addresses)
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
			bookkeeping
		} `json:"instances"`
	} `json:"resources"`
}

// Read parses a state. Empty input is a state that was never written.
func Read(r io.Reader) (*State, error) {
	f, err := decode(r)
	if err != nil {
		return nil, err
	}
	return f.state(), nil
}

func decode(r io.Reader) (*file, error) {
	const knownVersion = 4
	var f file
	// A decoder stops at the end of the JSON, after which warnings may follow.
	switch err := json.NewDecoder(r).Decode(&f); {
	case errors.Is(err, io.EOF):
		return &file{}, nil
	case err != nil:
		return nil, errors.New("the state is not valid JSON") // The cause might quote it.
	case f.Encrypted != nil:
		return nil, ErrEncrypted
	case f.Version != knownVersion:
		return nil, fmt.Errorf("the state has the unknown format version %d", f.Version)
	}
	return &f, nil
}

func (f *file) state() *State {
	s := &State{Mark: f.Mark, Outputs: f.Outputs, Objects: Objects{}, identities: map[string][]string{}}
	for _, r := range f.Resources {
		for _, i := range r.Instances {
			at := addressOf(r.Module, r.Mode, r.Type, r.Name, i.Key)
			if r.Mode != "managed" {
				s.identities[at] = nil
				continue
			}
			s.Managed++
			s.identities[at] = append(s.identities[at], s.Objects.add(r.Type, fmt.Sprint([]string{r.Module, r.Name, string(i.Key)}), i.Attributes))
		}
	}
	for name, output := range f.Outputs {
		s.Objects[digest("output", name, canonical(output.Value))] = digest("output", name)
	}
	return s
}

func addressOf(module, mode, kind, name string, key json.RawMessage) string {
	text := kind + "." + name
	if mode != "managed" {
		text = mode + "." + text
	}
	var value ctyjson.SimpleJSONValue
	if key != nil && value.UnmarshalJSON(key) == nil {
		text += address.Key(value.Value)
	}
	return strings.TrimPrefix(module+"."+text, ".")
}

// WithMark returns a plain state's text as another version of it.
func WithMark(text []byte, mark Mark) ([]byte, error) {
	var members map[string]json.RawMessage
	if json.NewDecoder(bytes.NewReader(text)).Decode(&members) != nil || members == nil {
		return nil, errors.New("the state is not valid JSON")
	}
	members["serial"] = fmt.Append(nil, mark.Serial)
	members["lineage"], _ = json.Marshal(mark.Lineage)
	return json.Marshal(members)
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

// IsWhole reports whether data is a complete state file, encrypted or not.
func IsWhole(data []byte) bool {
	_, err := Read(bytes.NewReader(data))
	return json.Valid(data) && (err == nil || errors.Is(err, ErrEncrypted))
}

package state

import (
	"encoding/json"
	"errors"
	"io"
	"os"
)

// shownModule is a module in the output of `show -json`.
type shownModule struct {
	Resources []struct {
		Values json.RawMessage `json:"values"`
		// Marks has the shape of Values, with true where they are sensitive.
		Marks json.RawMessage `json:"sensitive_values"`
	} `json:"resources"`
	Children []shownModule `json:"child_modules"`
}

// SensitiveInShown returns the sensitive strings of a state, as `show -json` prints it.
func SensitiveInShown(r io.Reader) ([]string, error) {
	var shown struct {
		Values struct {
			Root shownModule `json:"root_module"`
		} `json:"values"`
	}
	if json.NewDecoder(r).Decode(&shown) != nil {
		return nil, errors.New("the engine's JSON form of the state cannot be read") // The cause might quote it.
	}
	return shown.Values.Root.sensitive(), nil
}

func (m shownModule) sensitive() (found []string) {
	for _, r := range m.Resources {
		found = append(found, marked(r.Values, r.Marks)...)
	}
	for _, child := range m.Children {
		found = append(found, child.sensitive()...)
	}
	return found
}

// marked returns the strings of value at and below the places where marks is true.
func marked(value, marks json.RawMessage) (found []string) {
	var text string
	if string(marks) == "true" && json.Unmarshal(value, &text) == nil {
		return []string{text}
	}
	parts := partsOf(marks)
	if len(parts) == 0 && string(marks) != "true" {
		return nil
	}
	for key, part := range partsOf(value) {
		if mark, ok := parts[key]; ok {
			found = append(found, marked(part, mark)...)
		} else if string(marks) == "true" {
			found = append(found, marked(part, marks)...)
		}
	}
	return found
}

// A step leads into an object by name, or into a list by index.
type step struct {
	name  string
	index int
}

func partsOf(value json.RawMessage) map[step]json.RawMessage {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	parts := map[step]json.RawMessage{}
	if json.Unmarshal(value, &members) != nil {
		_ = json.Unmarshal(value, &elements)
	}
	for name, member := range members {
		parts[step{name: name}] = member
	}
	for i, element := range elements {
		parts[step{index: i}] = element
	}
	return parts
}

// SensitiveInFile returns the strings of the attributes that a plain state file
// marks as sensitive, wholly or in part. It is for a state that no backend has.
func SensitiveInFile(path string) (found []string) {
	var f struct {
		Resources []struct {
			Instances []struct {
				Attributes map[string]json.RawMessage `json:"attributes"`
				Sensitive  [][]struct {
					Value json.RawMessage `json:"value"`
				} `json:"sensitive_attributes"`
			} `json:"instances"`
		} `json:"resources"`
	}
	text, _ := os.ReadFile(path)
	_ = json.Unmarshal(text, &f) // What cannot be read hides nothing.
	for _, r := range f.Resources {
		for _, i := range r.Instances {
			for _, path := range i.Sensitive {
				var name string
				if len(path) > 0 && json.Unmarshal(path[0].Value, &name) == nil {
					found = append(found, marked(i.Attributes[name], json.RawMessage("true"))...)
				}
			}
		}
	}
	return found
}

package module

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// largestState bounds the memory spent on one file. No empty state comes near it.
const largestState = 8 << 20

// StateFiles lists the state files under root that hold resources, relative to
// root. An encrypted state is listed too, as it may hold some.
func StateFiles(root string) ([]string, error) {
	var found []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		rel, err := filepath.Rel(root, path)
		if err != nil || !isStateName(rel) {
			return err
		}
		holds, err := holdsResources(path)
		if holds {
			found = append(found, rel)
		}
		return err
	})
	return found, err
}

func isStateName(rel string) bool {
	name := filepath.Base(rel)
	return strings.HasSuffix(name, ".tfstate") ||
		strings.Contains(name, ".tfstate.") && strings.HasSuffix(name, ".backup") ||
		slices.Contains(strings.Split(filepath.ToSlash(rel), "/"), "terraform.tfstate.d")
}

func holdsResources(path string) (bool, error) {
	switch size := regularSize(path); {
	case size == 0:
		return false, nil
	case size > largestState:
		return true, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	var state struct {
		Resources []struct{}
		Modules   []struct{ Resources map[string]struct{} } // before Terraform 0.12
		Encrypted string                                    `json:"encrypted_data"`
	}
	// What is not JSON is no state, and leaves the fields empty.
	_ = json.Unmarshal(decodeText(content), &state)
	holds := len(state.Resources) > 0 || state.Encrypted != ""
	for _, module := range state.Modules {
		holds = holds || len(module.Resources) > 0
	}
	return holds, nil
}

// regularSize follows links, and is 0 unless path leads to a regular file.
func regularSize(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

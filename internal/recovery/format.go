package recovery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

var errDamaged = errors.New("is damaged")

// readJSON reads a file with a format version, or returns nil if there is none.
// It refuses a version past newest, and a field that T does not have.
func readJSON[T any](path string, newest int) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var header struct {
		Version int `json:"version"`
	}
	stored := new(T)
	switch err := json.Unmarshal(data, &header); {
	case err == nil && header.Version > newest:
		return nil, fmt.Errorf("%s has format version %d, which needs a later release of tfdeploy", path, header.Version)
	case err != nil || header.Version < 1 || json.Unmarshal(data, stored) != nil:
		return nil, fmt.Errorf("%s %w", path, errDamaged)
	}
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(T)); err != nil {
		return nil, fmt.Errorf("%s needs a later release of tfdeploy: %w", path, err)
	}
	return stored, nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return tree.WriteFile(path, data)
}

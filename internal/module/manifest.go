package module

import (
	"encoding/json"
	"fmt"
	"path/filepath"
)

const manifestFile = "modules.json"

// A manifest is the engine's record of the modules that it has installed.
type manifest struct{ Modules []record }

type record struct {
	Key     string // the names of the calls that lead to the module, joined with dots
	Source  string // with variables evaluated and shorthands spelled out
	Dir     string
	Version string `json:",omitempty"`
}

func readManifest(modulesDir string) (m manifest, err error) {
	content, err := readFile(modulesDir, manifestFile, oneText.bytes)
	if err == nil {
		_, err = admitFile(content, manifestFile)
	}
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(content, &m); err != nil {
		return m, fmt.Errorf("reading %s: %w", manifestFile, err)
	}
	if len(m.Modules) > mostModules {
		return m, &SyntaxError{File: manifestFile, Message: "the engine has installed " + moreThan(mostModules, "modules")}
	}
	return m, nil
}

// installed returns the records by key, each Dir relative to the root module in dir.
func installed(dir, modulesDir string) (map[string]record, error) {
	m, err := readManifest(modulesDir)
	if err != nil {
		return nil, err
	}
	records := map[string]record{}
	for _, r := range m.Modules {
		if r.Dir = filepath.Clean(r.Dir); filepath.IsAbs(r.Dir) {
			if r.Dir, err = relativeTo(dir, r.Dir); err != nil {
				return nil, err
			}
		}
		records[r.Key] = r
	}
	return records, nil
}

func relativeTo(dir, path string) (rel string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.Rel(dir, path)
}

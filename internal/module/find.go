package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Find returns the root module's directory, relative to root and free of links.
// It is moduleDir if that is given, or else root, or its only top-level directory.
func Find(root, moduleDir string) (rel string, err error) {
	if moduleDir != "" {
		return findNamed(root, moduleDir)
	}
	if holdsModule(root) {
		return ".", nil
	}
	entries, err := os.ReadDir(root)
	if err != nil {
		return "", err
	}
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() && !isLitter(entry.Name()) {
			dirs = append(dirs, entry.Name())
		}
	}
	if len(dirs) == 1 && holdsModule(filepath.Join(root, dirs[0])) {
		return dirs[0], nil
	}
	return "", fmt.Errorf("no module at the root or in an only top-level directory; %s", describe(root))
}

func findNamed(root, moduleDir string) (string, error) {
	if !filepath.IsLocal(moduleDir) {
		return "", fmt.Errorf("module_dir %q must be a relative path inside the artifact", moduleDir)
	}
	rel, err := realRel(root, moduleDir)
	switch {
	case err != nil:
		return "", fmt.Errorf("module_dir %q does not exist; %s", moduleDir, describe(root))
	case !filepath.IsLocal(rel):
		return "", fmt.Errorf("module_dir %q is a link that leaves the artifact", moduleDir)
	case !holdsModule(filepath.Join(root, rel)):
		return "", fmt.Errorf("module_dir %q is not a directory with .tf or .tofu files; %s", moduleDir, describe(root))
	}
	return rel, nil
}

// realRel resolves the links in rel, a path relative to base.
func realRel(base, rel string) (string, error) {
	base, err := filepath.Abs(base)
	if err != nil {
		return "", err
	}
	if base, err = filepath.EvalSymlinks(base); err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(base, rel))
	if err != nil {
		return "", err
	}
	return filepath.Rel(base, resolved)
}

func holdsModule(dir string) bool {
	names, _ := configNames(dir, true)
	return len(names) > 0
}

func isLitter(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX"
}

// describe says what root holds, for someone who expected a module elsewhere.
func describe(root string) string {
	var modules, top []string
	// The text is only a hint, so whatever cannot be read is left out of it.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		rel, _ := filepath.Rel(root, path)
		if rel == entry.Name() {
			top = append(top, rel)
		}
		if entry.IsDir() && rel != "." && isLitter(entry.Name()) {
			return fs.SkipDir
		}
		if entry.IsDir() && holdsModule(path) {
			modules = append(modules, rel)
		}
		return nil
	})
	switch {
	case len(modules) > 0:
		return "set module_dir to the root module, one of " + someOf(modules)
	case len(top) > 0:
		return "no directory holds .tf or .tofu files for module_dir to name; found " + someOf(top)
	}
	return "the artifact is empty, so module_dir has nothing to name"
}

func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%q and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprintf("%q", names)
}

// ReadVersionFiles returns the trimmed contents of .opentofu-version and of
// .terraform-version: for each, the nearest from dir up to root, or "".
// dir is a path under root, either joined to it or as [Find] returns it.
func ReadVersionFiles(root, dir string) (opentofu, terraform string, err error) {
	if rel, err := filepath.Rel(root, dir); err == nil && filepath.IsLocal(rel) {
		dir = rel
	}
	opentofu, tofuErr := nearest(root, dir, ".opentofu-version")
	terraform, err = nearest(root, dir, ".terraform-version")
	return opentofu, terraform, errors.Join(tofuErr, err)
}

func nearest(root, dir, name string) (string, error) {
	for ; filepath.IsLocal(dir); dir = filepath.Dir(dir) {
		if content, err := readFile(root, filepath.Join(dir, name), largestVersionFile); !errors.Is(err, fs.ErrNotExist) {
			return strings.TrimSpace(string(decodeText(content))), err
		}
		if dir == "." {
			break
		}
	}
	return "", nil
}

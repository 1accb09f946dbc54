package module

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// Detach copies into modulesDir the children of the module in dir that are
// elsewhere on this machine. The engine's "get" only links to a module with an
// absolute path, whose scripts could then change between a plan and its apply.
func Detach(dir, modulesDir string) error {
	copies, err := replaceLinks(modulesDir)
	if err != nil || len(copies) == 0 {
		return err
	}
	m, err := readManifest(modulesDir)
	if err != nil {
		return err
	}
	// What a linked module calls by a relative path is recorded where it really is.
	for i, module := range m.Modules {
		if !filepath.IsAbs(module.Dir) {
			continue
		}
		place, found := copies.find(module.Dir)
		if !found {
			place = filepath.Join(modulesDir, module.Key)
			if err := copyWhole(module.Dir, place); err != nil {
				return err
			}
		}
		if m.Modules[i].Dir, err = filepath.Rel(dir, place); err != nil {
			return err
		}
	}
	content, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(modulesDir, manifestFile), content)
}

type copied struct{ from, to string }

type copies []copied

func (cs copies) find(original string) (place string, found bool) {
	for _, c := range cs {
		if rel, inside := within(c.from, original); inside {
			return filepath.Join(c.to, rel), true
		}
	}
	return "", false
}

func replaceLinks(modulesDir string) (made copies, err error) {
	entries, err := os.ReadDir(modulesDir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(modulesDir, entry.Name())
		original, err := filepath.EvalSymlinks(link)
		if err == nil {
			err = copyWhole(original, link)
		}
		if err != nil {
			return nil, err
		}
		made = append(made, copied{original, link})
	}
	return made, nil
}

// copyWhole copies a directory, with what its links lead to outside it.
func copyWhole(from, to string) error {
	if _, inside := within(from, to); inside {
		return fmt.Errorf("the module %s holds the work directory; move one of them", from)
	}
	if err := tree.Copy(from, to); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		link := filepath.Join(from, name)
		text, _ := os.Readlink(link)
		target, err := filepath.EvalSymlinks(link)
		_, holdsModule := within(target, from)
		if err != nil || holdsModule || !filepath.IsAbs(text) && filepath.IsLocal(filepath.Join(filepath.Dir(name), text)) {
			return nil //nolint:nilerr // A link that leads nowhere, upwards or to a neighbour stays a link.
		}
		return tree.Copy(target, filepath.Join(to, name))
	})
}

func within(dir, path string) (rel string, inside bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

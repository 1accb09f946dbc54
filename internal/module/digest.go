package module

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Digest returns "sha256:..." of the remote children of the module in dir, as "get"
// and [Detach] left them in modulesDir, or "" if it has none. It covers names, bytes,
// links and the executable bit, but no times, source addresses or version control.
func Digest(dir, modulesDir string) (string, error) {
	records, err := installed(dir, modulesDir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if modulesDir, err = relativeTo(dir, modulesDir); err != nil {
		return "", err
	}
	sum, packages := sha256.New(), map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		r := records[key]
		place, fetched := within(modulesDir, r.Dir)
		if key == "" || !fetched && isLocalSource(r.Source) {
			continue
		}
		// A module may use any file of the package that it came in.
		name, subdir, _ := strings.Cut(filepath.ToSlash(place), "/")
		root := filepath.Join(modulesDir, name)
		if !fetched {
			root, subdir = r.Dir, ""
		}
		fmt.Fprintf(sum, "module %q %q\n", key, subdir)
		if !packages[root] {
			packages[root] = true
			if err := digestTree(sum, os.DirFS(filepath.Join(dir, root))); err != nil {
				return "", fmt.Errorf("reading module %q: %w", key, err)
			}
		}
	}
	if len(packages) == 0 {
		return "", nil
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

func digestTree(sum io.Writer, tree fs.FS) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" || entry.Name() == ".hg":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(tree, name)
			fmt.Fprintf(sum, "link %q %q\n", name, target)
			return err
		case entry.Type().IsRegular():
			return digestFile(sum, tree, name)
		}
		return nil
	})
}

func digestFile(sum io.Writer, tree fs.FS, name string) error {
	file, err := tree.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintf(sum, "file %q %t %d\n", name, info.Mode()&0o100 != 0, info.Size())
	_, err = io.Copy(sum, file)
	return err
}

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
	var dotFiles []string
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
		if packages[root] {
			continue
		}
		packages[root] = true
		hidden, err := digestPackage(sum, os.DirFS(filepath.Join(dir, root)))
		if err != nil {
			return "", fmt.Errorf("reading module %q: %w", key, err)
		}
		dotFiles = append(dotFiles, hidden)
	}
	if len(packages) == 0 {
		return "", nil
	}
	// Of several calls of one source, only one gets its dot files, and Terraform picks that one by chance.
	for _, hidden := range sortedSet(dotFiles) {
		fmt.Fprint(sum, hidden)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

// digestPackage writes the files of a package to visible, but for its dot files. It
// returns a digest of those, or "" if there are none.
func digestPackage(visible io.Writer, tree fs.FS) (dotFiles string, err error) {
	hidden := sha256.New()
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		sum := visible
		if strings.Contains("/"+name, "/.") {
			sum = hidden
		}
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
	if got := [sha256.Size]byte(hidden.Sum(nil)); got != sha256.Sum256(nil) {
		dotFiles = fmt.Sprintf("hidden %x\n", got)
	}
	return dotFiles, err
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

package archive

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	longestName   = 255  // of one element, on every common file system
	longestPath   = 2048 // leaves half of Linux's PATH_MAX to the work directory
	longestTarget = 1023 // macOS takes no more
	deepestPath   = 64
	mostLinks     = 32  // on one path; macOS follows no more
	mostSteps     = 128 // elements of a path, with those of the links on it
)

// isLitter reports whether a slash-separated name is one that macOS adds to
// directories and archives, or is what an init left. No run reads that, and its
// providers are large, or links into the cache of whoever packed it.
func isLitter(name string) bool {
	base, parts := path.Base(name), strings.Split(name, "/")
	return base == ".DS_Store" || strings.HasPrefix(base, "._") || slices.Contains(parts, "__MACOSX") || slices.Contains(parts, ".terraform")
}

func cleanName(name string) (string, error) {
	switch {
	case path.IsAbs(name):
		return "", faultf("the path is absolute, and so leaves the archive; pack with tar -C DIR")
	case !filepath.IsLocal(path.Clean(name)):
		return "", faultf("the path leaves the archive")
	}
	name = path.Clean(name)
	return name, checkLength(name)
}

func checkLength(name string) error {
	if len(name) > longestPath {
		return faultf("the path is longer than %d bytes", longestPath)
	}
	if strings.Count(name, "/") >= deepestPath {
		return faultf("the path is deeper than the limit of %d levels", deepestPath)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > longestName {
			return faultf("a name in the path is longer than %d bytes", longestName)
		}
	}
	return nil
}

func checkTarget(target string) error {
	switch {
	case target == "":
		return faultf("it is a link to nothing")
	case path.IsAbs(target):
		return faultf("the link to %.200q leaves the archive; only relative links that stay inside are allowed", target)
	case len(target) > longestTarget:
		return faultf("the link's target is longer than %d bytes", longestTarget)
	}
	return nil
}

// resolve follows the links in name, a slash-separated path under dir, and
// returns where it leads. That need not exist. A path that leaves dir at any
// step, even to come back, is an [*Error].
func resolve(dir, name string) (string, error) {
	resolved, lastLink := ".", name
	pending := strings.Split(name, "/")
	for steps, links := 0, 0; len(pending) > 0; steps++ {
		if steps == mostSteps || links > mostLinks {
			return "", faultf("the links on the path form a loop, or are over the limit of %d links or %d steps", mostLinks, mostSteps)
		}
		next := path.Join(resolved, pending[0])
		pending = pending[1:]
		if next == ".." {
			return "", faultf("the link to %.200q leaves the archive", lastLink)
		}
		target, err := linkTarget(dir, next)
		if err != nil {
			return "", err
		}
		if target == "" {
			resolved = next
		} else {
			pending, lastLink = append(strings.Split(target, "/"), pending...), target
			links++
		}
	}
	return resolved, nil
}

// linkTarget is empty unless name, whose parents are no links, is a link.
func linkTarget(dir, name string) (string, error) {
	if err := checkLength(name); err != nil {
		return "", err
	}
	info, err := lstat(dir, name)
	if isAbsent(err) {
		return "", nil
	}
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return "", err
	}
	target, err := os.Readlink(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	return target, checkTarget(target)
}

// lstat takes one system call, where os.Root takes one for each parent.
func lstat(dir, name string) (fs.FileInfo, error) {
	// Not joined: should dir itself be a link, "dir/." follows it.
	return os.Lstat(dir + "/" + name)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// walk visits everything under dir in lexical order, by slash-separated names.
// Unlike an fs.FS, it takes names that are not UTF-8.
func walk(ctx context.Context, dir string, visit func(name string, entry fs.DirEntry) error) error {
	top := dir + string(filepath.Separator) // follows dir, if that is a link
	return filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == top {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		name, err := filepath.Rel(dir, file)
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), entry)
	})
}

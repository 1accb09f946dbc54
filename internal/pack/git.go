package pack

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// gitIgnores tells what git ignores in one directory. Only git knows which files
// it tracks, and all of the user's settings. Where it gives no answer, because it
// is missing or there is no repository, the ignore files are read as they stand.
type gitIgnores struct {
	answer   map[string]bool // by path; nil if git gave none
	patterns patterns
}

// gitIgnoresAt starts at dir, which may lie anywhere in a repository, or in none.
func gitIgnoresAt(ctx context.Context, dir string) (g gitIgnores, err error) {
	dirs := upToRepository(dir)
	if dirs == nil {
		dirs = []string{dir}
	} else if g.answer = askGit(ctx, dir); g.answer != nil {
		return g, nil
	}
	if g.patterns, err = g.patterns.withGitIgnore(dirs[0], filepath.Join(dirs[0], ".git", "info", "exclude")); err != nil {
		return g, err
	}
	for _, dir := range dirs {
		if g.patterns, err = g.patterns.withGitIgnore(dir, filepath.Join(dir, gitIgnore)); err != nil {
			return g, err
		}
	}
	return g, nil
}

// enter goes down into dir, which may be a repository of its own.
func (g gitIgnores) enter(ctx context.Context, dir string) (inner gitIgnores, err error) {
	switch {
	case isRepository(dir):
		return gitIgnoresAt(ctx, dir)
	case g.answer != nil:
		return g, nil
	}
	inner.patterns, err = g.patterns.withGitIgnore(dir, filepath.Join(dir, gitIgnore))
	return inner, err
}

// reason is empty unless git ignores the file.
func (g gitIgnores) reason(file string, isDir bool) string {
	switch {
	case g.answer[norm.NFC.String(file)]:
		return "git ignores it"
	case g.patterns.excludes(g.patterns.last(file, isDir)):
		return "git's ignore files list it"
	}
	return ""
}

// upToRepository lists the directories from the top of dir's repository down to dir, if it is in one.
func upToRepository(dir string) []string {
	dirs := []string{dir}
	for !isRepository(dir) {
		if filepath.Dir(dir) == dir {
			return nil
		}
		dir = filepath.Dir(dir)
		dirs = append(dirs, dir)
	}
	slices.Reverse(dirs)
	return dirs
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// askGit returns the ignored files and directories under dir, or nil.
func askGit(ctx context.Context, dir string) map[string]bool {
	// The monitor is a program that the repository's settings name.
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	git.Dir = dir
	// In a git hook, these name the hook's repository.
	git.Env = slices.DeleteFunc(git.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
	})
	listing, err := git.Output()
	if err != nil {
		return nil
	}
	ignored := map[string]bool{}
	for _, name := range strings.FieldsFunc(string(listing), func(r rune) bool { return r == 0 }) {
		if name == "./" { // Git ignores dir as a whole, but the user has asked for it.
			return nil
		}
		// On macOS, git and the file system spell accents differently.
		ignored[norm.NFC.String(filepath.Join(dir, name))] = true
	}
	return ignored
}

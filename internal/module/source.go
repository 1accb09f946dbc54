package module

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/patternmatcher"
)

const ignoreFile = ".terraformignore"

// Source is a directory that is about to be packed.
type Source struct {
	dir     string
	ignored *patternmatcher.PatternMatcher
}

// OpenSource reads the .terraformignore of dir, if it has one.
func OpenSource(dir string) (*Source, error) {
	content, err := os.ReadFile(filepath.Join(dir, ignoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, relativeError(ignoreFile, err)
	}
	var patterns []string
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		pattern := translate(line)
		if !validPattern(pattern) {
			return nil, &SyntaxError{File: ignoreFile, Line: i + 1, Message: fmt.Sprintf("%q is not a valid pattern", line)}
		}
		patterns = append(patterns, pattern)
	}
	ignored, err := patternmatcher.New(patterns)
	return &Source{dir: dir, ignored: ignored}, err
}

// translate spells out what Terraform implies: a pattern matches at any depth
// unless it starts with a slash, and only directories if it ends with one.
func translate(line string) string {
	pattern, negated := strings.CutPrefix(line, "!")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	pattern, anchored := strings.CutPrefix(pattern, "/")
	if !anchored {
		pattern = "**/" + pattern
	}
	if negated {
		return "!" + pattern
	}
	return pattern
}

func validPattern(pattern string) bool {
	// The matcher would complain of these on standard error.
	if !utf8.ValidString(pattern) || strings.ContainsRune(pattern, 0) {
		return false
	}
	_, err := patternmatcher.MatchesOrParentMatches("any", []string{strings.TrimPrefix(pattern, "!")})
	return err == nil
}

// Keep reports whether the entry of a slash-separated name belongs in an
// artifact. The error is [fs.SkipDir] if nothing inside a directory does.
func (s *Source) Keep(name string, entry fs.DirEntry) (bool, error) {
	switch entry.Name() {
	case LockFile: // also against a pattern such as .terraform*
		return true, nil
	case ".terraform", ".git", "terraform.tfstate.d":
		return false, skip(entry)
	}
	if entry.IsDir() {
		name += "/"
	}
	ignored, err := s.ignored.MatchesOrParentMatches(name)
	switch {
	case err != nil, ignored && s.ignored.Exclusions(): // "!" may bring back what is inside
		return false, err
	case ignored:
		return false, skip(entry)
	case entry.IsDir():
		return true, nil
	}
	secret, err := isStateOrPlan(s.dir, name)
	return !secret, err
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// CheckInside fails if m, which is in the directory rel under root, calls a
// module on this machine that root does not hold, directly or not.
func (m *Module) CheckInside(root, rel string, tofu bool) error {
	all := slices.Clone(m.Calls)
	for _, child := range localChildren(filepath.Join(root, rel), m.Calls, tofu) {
		all = append(all, child.calls...)
		if dir := filepath.Join(rel, child.dir); !filepath.IsLocal(dir) {
			return fmt.Errorf("the local module %q is outside the directory; "+
				"pack a directory that holds both, and name the root module with module_dir", dir)
		} else if _, err := os.Stat(filepath.Join(root, dir)); err != nil {
			return fmt.Errorf("the local module %q is missing, or left out by %s", dir, ignoreFile)
		}
	}
	for _, call := range all {
		if source := strings.TrimPrefix(call.Source, "file::"); filepath.IsAbs(source) || strings.HasPrefix(source, "file://") {
			return fmt.Errorf("module %q is at the absolute path %q, outside the artifact; "+
				"move it inside, and give a source that starts with ./ or ../", call.Name, call.Source)
		}
	}
	return nil
}

package pack

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	terraformIgnore = ".terraformignore"
	gitIgnore       = ".gitignore"

	largestIgnoreFile = 256 << 10
	mostPatterns      = 5000 // each is tried on every file
)

// A pattern is one line of an ignore file.
type pattern struct {
	base string // the directory that it applies to, with a trailing slash
	glob string
	// A pattern that is neither anchored nor has a slash is tried on the last name alone.
	nameOnly bool
	dirOnly  bool
	negated  bool
}

// newPattern reads what the two kinds of ignore file have in common.
func newPattern(dir, line string) pattern {
	p := pattern{base: strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/"}
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.nameOnly = !strings.Contains(line, "/")
	p.glob = literalBraces.Replace(line)
	return p
}

// literalBraces turns off the matcher's {a,b}, which ignore files do not have.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func (p pattern) matches(file string, isDir bool) bool {
	name := strings.TrimPrefix(file, p.base)
	if p.nameOnly {
		name = path.Base(name)
	}
	return (isDir || !p.dirOnly) && doublestar.MatchUnvalidated(p.glob, name)
}

// isLiteral reports whether the pattern spells out the name of what it matches.
func (p pattern) isLiteral() bool { return !strings.ContainsAny(path.Base(p.glob), "*?[") }

// patterns are those of a directory and its parents. A later one wins.
type patterns []pattern

// last returns the place of the last pattern that matches the file itself, or -1.
func (ps patterns) last(file string, isDir bool) int {
	file = filepath.ToSlash(file)
	for i, p := range slices.Backward(ps) {
		if p.matches(file, isDir) {
			return i
		}
	}
	return -1
}

// excludes reports whether the pattern that [patterns.last] found leaves a file out.
func (ps patterns) excludes(place int) bool { return place >= 0 && !ps[place].negated }

// withTerraformIgnore adds the .terraformignore of dir. Unlike git's, its
// patterns match at any depth unless they start with a slash.
func (ps patterns) withTerraformIgnore(dir string) (patterns, error) {
	file := filepath.Join(dir, terraformIgnore)
	lines, err := readPatternLines(file)
	ps = slices.Clip(ps)
	for _, line := range lines {
		text := strings.TrimSpace(line.text)
		if text[0] == '#' {
			continue
		}
		if inside, ok := strings.CutSuffix(text, "/**"); ok && strings.Trim(inside, "!") != "" {
			text = inside + "/"
		}
		p := newPattern(dir, text)
		if p.glob == "" || !utf8.ValidString(text) || strings.ContainsRune(text, 0) || !doublestar.ValidatePattern(p.glob) {
			return nil, refuse("%s:%d: %.100q is not a valid pattern", file, line.number, line.text)
		}
		if !p.nameOnly && p.glob[0] != '/' {
			p.glob = "**/" + p.glob
		}
		p.glob = strings.TrimPrefix(path.Clean(p.glob), "/")
		ps = append(ps, p)
	}
	return ps, err
}

// withGitIgnore adds a file in git's format, whose patterns apply to dir.
func (ps patterns) withGitIgnore(dir, file string) (patterns, error) {
	lines, err := readPatternLines(file)
	ps = slices.Clip(ps)
	for _, line := range lines {
		text := strings.TrimRight(line.text, " ")
		if strings.HasSuffix(text, `\`) && text != line.text {
			text += " "
		}
		p := newPattern(dir, text)
		if strings.HasSuffix(p.glob, "/**") { // what is inside, and not the directory itself
			p.glob += "/*"
		}
		// Git passes over a pattern that it cannot read.
		if p.glob = strings.TrimPrefix(p.glob, "/"); doublestar.ValidatePattern(p.glob) {
			ps = append(ps, p)
		}
	}
	return ps, err
}

type patternLine struct {
	number int
	text   string
}

// readPatternLines skips blank lines and comments. A file that is absent has no lines.
func readPatternLines(file string) (lines []patternLine, err error) {
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, refuse("%v", err)
	case !info.Mode().IsRegular():
		return nil, refuse("%s is not a regular file", file)
	case info.Size() > largestIgnoreFile:
		return nil, refuse("%s is larger than the limit of %d KiB", file, largestIgnoreFile>>10)
	}
	content, err := os.ReadFile(file)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return nil, refuse("%v", err)
	}
	for i, text := range strings.Split(string(content), "\n") {
		if strings.TrimSpace(text) != "" && text[0] != '#' {
			lines = append(lines, patternLine{i + 1, strings.TrimSuffix(text, "\r")})
		}
	}
	if len(lines) > mostPatterns {
		return nil, refuse("%s has more than the limit of %d patterns", file, mostPatterns)
	}
	return lines, nil
}

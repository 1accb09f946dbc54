package module

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// The limits of what is read. HCL's parser recurses, and Go cannot recover from a
// stack overflow. It also needs hundreds of bytes of memory for each token.
const (
	deepest            = 1000
	longestWord        = 1000 // a name, or a number written out
	largestVersionFile = 4 << 10
	largestSetting     = 1 << 20
	mostModules        = 10_000
	deepestCall        = 100
)

var (
	oneText    = size{files: 1, bytes: 16 << 20, tokens: 500_000}
	oneModule  = size{files: 10_000, bytes: 64 << 20, tokens: 2_000_000}
	allModules = size{files: 100_000, bytes: 512 << 20, tokens: 50_000_000}
)

// A size is an amount of text, or a limit on it.
type size struct{ files, bytes, tokens int }

func (s *size) add(other size) {
	s.files, s.bytes, s.tokens = s.files+other.files, s.bytes+other.bytes, s.tokens+other.tokens
}

// excess names the part of a limit that s passes, or is "".
func (s size) excess(limit size) string {
	switch {
	case s.files > limit.files:
		return moreThan(limit.files, "files")
	case s.bytes > limit.bytes:
		return moreBytesThan(limit.bytes)
	case s.tokens > limit.tokens:
		return moreThan(limit.tokens, "tokens")
	}
	return ""
}

func moreThan(limit int, unit string) string {
	return fmt.Sprintf("more than the limit of %s %s", humanize.Comma(int64(limit)), unit)
}

func moreBytesThan(limit int) string {
	return "more than the limit of " + humanize.IBytes(uint64(limit))
}

// readFile reads the regular file name, which is relative to base, unless it is larger than limit.
func readFile(base, name string, limit int) ([]byte, error) {
	path := filepath.Join(base, name)
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, relativeError(name, err)
	case !info.Mode().IsRegular(): // A pipe or a device may never end.
		return nil, fmt.Errorf("cannot read %q: it is not a regular file", name)
	case info.Size() > int64(limit):
		return nil, &SyntaxError{File: name, Message: "the file has " + moreBytesThan(limit)}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, relativeError(name, err)
	}
	return content, nil
}

// admit measures the files of one module before any is parsed, which makes a refusal quick.
func admit(base string, names []string) (total size, err error) {
	for _, name := range names {
		src, err := readFile(base, name, oneText.bytes)
		if err != nil {
			return total, err
		}
		measured, err := admitFile(src, name)
		if err != nil {
			return total, err
		}
		total.add(size{files: 1, bytes: len(src), tokens: measured.tokens})
		if excess := total.excess(oneModule); excess != "" {
			return total, &SyntaxError{File: name, Message: "with this file the module has " + excess + "; split the module"}
		}
	}
	return total, nil
}

package redact

import (
	"encoding/hex"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping reads the escape sequence at the start of s. It returns what that
// stands for and its size, which is zero if there is none.
type escaping func(s string) (plain string, size int)

// Each is undone apart from the others, because a secret may itself hold
// something that looks like an escape of another kind.
var escapings = []escaping{backslashes, apostrophes, templates, percents, queries}

// layout drops what wrapping and indenting add: spaces, gutters and colours.
var layout escaping = func(s string) (string, int) {
	if c := s[0]; c > ' ' && c < utf8.RuneSelf {
		return "", 0
	}
	if parameters, ok := strings.CutPrefix(s, "\x1b["); ok {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(parameters, "0123456789;"), "m"); ok {
			return "", len(s) - len(rest)
		}
	}
	if r, size := utf8.DecodeRuneInString(s); unicode.IsSpace(r) || '─' <= r && r <= '╿' {
		return "", size
	}
	return "", 0
}

// yamlEscapes are those that Go does not have.
var yamlEscapes = map[byte]string{'e': "\x1b", 'N': "\u0085", '_': "\u00a0", 'L': "\u2028", 'P': "\u2029"}

// backslashes reads the escapes of JSON, HCL, YAML, Go and shells.
func backslashes(s string) (string, int) {
	if s[0] != '\\' || len(s) < 2 {
		return "", 0
	}
	if plain, ok := yamlEscapes[s[1]]; ok {
		return plain, 2
	}
	if ' ' <= s[1] && s[1] <= '~' && !isWordCharacter(rune(s[1])) {
		return s[1:2], 2
	}
	if r, multibyte, rest, err := strconv.UnquoteChar(s, 0); err == nil {
		if multibyte {
			return string(r), len(s) - len(rest)
		}
		return string([]byte{byte(r & 0xff)}), len(s) - len(rest)
	}
	return surrogatePair(s)
}

func surrogatePair(s string) (string, int) {
	const size = len(`\ud83d\ude00`)
	if len(s) < size || s[:2] != `\u` || s[6:8] != `\u` {
		return "", 0
	}
	b, err := hex.DecodeString(s[2:6] + s[8:size])
	if err != nil {
		return "", 0
	}
	return string(utf16.DecodeRune(rune(b[0])<<8|rune(b[1]), rune(b[2])<<8|rune(b[3]))), size
}

// apostrophes reads one that stands between two others: in a shell's trace, YAML or SQL.
func apostrophes(s string) (string, int) {
	for _, spelling := range []string{`'\''`, `'"'"'`, `''`} {
		if strings.HasPrefix(s, spelling) {
			return "'", len(spelling)
		}
	}
	return "", 0
}

// templates reads HCL's escapes of template sequences.
func templates(s string) (string, int) {
	if strings.HasPrefix(s, "$${") || strings.HasPrefix(s, "%%{") {
		return s[1:3], 3
	}
	return "", 0
}

// percents reads the escapes of a URL's path and user information.
func percents(s string) (string, int) {
	if s[0] != '%' || len(s) < 3 {
		return "", 0
	}
	b, err := hex.DecodeString(s[1:3])
	if err != nil {
		return "", 0
	}
	return string(b), 3
}

// queries reads the escapes of a URL's query.
func queries(s string) (string, int) {
	if s[0] == '+' {
		return " ", 1
	}
	return percents(s)
}

// sequences yields the escape sequences in text, with what each stands for.
func (e escaping) sequences(text string) iter.Seq2[span, string] {
	return func(yield func(span, string) bool) {
		for i := 0; i < len(text); {
			if base64Values[text[i]] < 62 { // no sequence starts with a letter or digit
				i++
				continue
			}
			plain, size := e(text[i:])
			if size > 0 && !yield(span{i, i + size}, plain) {
				return
			}
			i += max(size, 1)
		}
	}
}

// undo removes one layer of escapes from text.
func (e escaping) undo(text string) string {
	var out strings.Builder
	done := 0
	for at, plain := range e.sequences(text) {
		if done == 0 {
			out.Grow(len(text))
		}
		out.WriteString(text[done:at.start])
		out.WriteString(plain)
		done = at.end
	}
	if done == 0 {
		return text
	}
	out.WriteString(text[done:])
	return out.String()
}

// trace turns matches in e.undo(text) into matches in text.
func (e escaping) trace(text string, found []match) []match {
	if len(found) == 0 {
		return nil
	}
	next, stop := iter.Pull2(e.sequences(text))
	defer stop()
	sequence, plain, more := next()
	shift := 0 // how far text is ahead of its plain form
	origin := func(i int) span {
		for more && i+shift >= sequence.start+len(plain) {
			shift += sequence.end - sequence.start - len(plain)
			sequence, plain, more = next()
		}
		if more && i+shift >= sequence.start {
			return sequence
		}
		return span{i + shift, i + shift + 1}
	}
	traced := merge(append([]match(nil), found...))
	for i, m := range traced {
		traced[i].span = span{origin(m.start).start, origin(m.end - 1).end}
	}
	return traced
}

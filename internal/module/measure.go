package module

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A measurement says what parsing a text would cost. HCL's own lexer cannot be
// asked: it builds every token at once, in a hundred times the size of the text.
type measurement struct {
	// tokens is no less than the lexer's count. Work that is not linear counts as more.
	tokens int
	// height is how deep the tree nests, where each operator of a chain is a level.
	height int
	// end is where measuring stopped. Nothing after it may be parsed.
	end int
	// broken says that the text has a syntax error at end, or before.
	broken bool
	// excess names the limit of depth or of a word's length that is passed at end.
	excess string
}

// A scanner follows HCL's lexer from mode to mode, and keeps nothing but counts.
type scanner struct {
	measurement
	src []byte
}

// An enclosure is what a stretch of code stands in.
type enclosure struct {
	closer   string // "" for the end of the text
	hasLines bool   // whether a line break ends an expression
}

var (
	inFile          = enclosure{hasLines: true}
	inValue         = enclosure{}
	inInterpolation = enclosure{closer: "}"}
	inBrackets      = map[byte]enclosure{'(': {closer: ")"}, '[': {closer: "]"}, '{': {closer: "}", hasLines: true}}
)

func measureCode(src []byte, in enclosure) measurement {
	s := scanner{src: src}
	s.height, _ = s.code(in, 0)
	return s.measurement
}

func measureTemplate(src []byte) measurement {
	s := scanner{src: src}
	s.height = s.template("", 0)
	return s.measurement
}

func (m measurement) stopped() bool { return m.broken || m.excess != "" }

func (s *scanner) more() bool { return s.end < len(s.src) && !s.stopped() }

func (s *scanner) rest() []byte { return s.src[s.end:] }

func (s *scanner) at(text string) bool {
	return len(s.rest()) >= len(text) && string(s.rest()[:len(text)]) == text
}

// skip passes over text, if that comes next.
func (s *scanner) skip(text string) bool {
	found := s.at(text)
	if found {
		s.end += len(text)
	}
	return found
}

func (s *scanner) skipRune() rune {
	r, width := utf8.DecodeRune(s.rest())
	s.end += width
	s.broken = s.broken || r == utf8.RuneError && width == 1
	return r
}

func (s *scanner) checkDepth(depth int) {
	if depth > deepest {
		s.excess = "nesting, or a chain of operators, of " + moreThan(deepest, "levels")
	}
}

func (s *scanner) checkWord(length int) {
	if length > longestWord {
		s.excess = "a name or number of " + moreThan(longestWord, "characters")
	}
}

// code scans up to the end of its enclosure, which is depth levels down. It
// returns the height of what it found, and the word that this starts with.
func (s *scanner) code(in enclosure, depth int) (height int, keyword string) {
	var operators, inner int // of the current expression; inner is its tallest part
	started := false
	for s.checkDepth(depth); s.more(); {
		c := s.src[s.end]
		if c == ' ' || c == '\t' {
			s.end++
			continue
		}
		s.tokens++
		if endsLine, isGap := s.gap(); isGap {
			if endsLine && in.hasLines {
				operators, inner = 0, 0
			}
			continue
		}
		below := depth + operators + 1
		if in.closer != "" && s.skip(in.closer) || in == inInterpolation && s.skip("~}") {
			return height, keyword
		} else if bracket, ok := inBrackets[c]; ok {
			s.end++
			itsHeight, _ := s.code(bracket, below)
			if inner = max(inner, itsHeight+1); c == '[' { // It may index what came before.
				operators++
			}
		} else if closer := s.templateOpener(); closer != "" {
			inner = max(inner, s.template(closer, below)+1)
		} else if word := s.word(); word != nil {
			if !started {
				keyword = string(word)
				in.hasLines = in.hasLines && (keyword != "for" || in == inFile)
			}
		} else if s.skip(",") {
			operators, inner = 0, 0
		} else if s.symbol() {
			operators++
		}
		started, height = true, max(height, operators+inner)
		s.checkDepth(depth + height)
	}
	s.broken = s.broken || in.closer != ""
	return height, keyword
}

// gap passes over a line break or a comment.
func (s *scanner) gap() (endsLine, found bool) {
	switch {
	case s.skip("\n"), s.skip("\r\n"):
		return true, true
	case s.at("#"), s.at("//"):
		_, after, _ := bytes.Cut(s.rest(), []byte("\n"))
		s.end = len(s.src) - len(after)
		return true, true
	case s.skip("/*"):
		_, after, closed := bytes.Cut(s.rest(), []byte("*/"))
		if s.broken = !closed; closed {
			s.end = len(s.src) - len(after)
		}
		return false, true
	}
	return false, false
}

// symbol passes over one sign, and reports whether it is an operator.
func (s *scanner) symbol() bool {
	if s.skip("==") || s.skip("&&") || s.skip("||") {
		return true
	}
	r := s.skipRune()
	s.broken = s.broken || strings.ContainsRune(")]}", r) // not the closer that was due
	return strings.ContainsRune("!-+*/%?<>", r)
}

// word passes over a name or a number, and is nil if neither comes next.
func (s *scanner) word() []byte {
	start := s.end
	if first, _ := utf8.DecodeRune(s.rest()); isDigit(s.src[start]) {
		s.number()
	} else if first == '_' || unicode.IsLetter(first) {
		for s.more() && isInName(s.src[s.end]) {
			if s.skipRune() >= utf8.RuneSelf { // The lexer may not take it for a letter.
				s.tokens += 2
			}
		}
		s.checkWord(s.end - start)
	} else {
		return nil
	}
	return s.src[start:s.end]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isInName(c byte) bool {
	return isDigit(c) || c == '_' || c == '-' || c >= utf8.RuneSelf || unicode.IsLetter(rune(c))
}

// number charges for the digits that 1e999 has once it is made a string.
func (s *scanner) number() {
	start, exponentAt := s.end, 0
	for s.end < len(s.src) {
		if isDigit(s.src[s.end]) {
			s.end++
		} else if s.skip(".") {
			s.tokens++ // A last one is a token of its own.
		} else if length := exponentMark(s.rest()); length > 0 {
			s.end += length
			exponentAt = s.end
		} else {
			break
		}
	}
	length := s.end - start
	if exponentAt > 0 {
		digits, _, _ := bytes.Cut(s.src[exponentAt:s.end], []byte("."))
		exponent, _ := strconv.ParseInt(string(digits), 10, 16) // the largest there is, if out of range
		length += int(exponent)
	}
	s.tokens += length / 16
	s.checkWord(length)
}

// exponentMark is the length of an "e", "e+" or "e-" that a digit follows, or 0.
func exponentMark(src []byte) int {
	switch {
	case len(src) < 2 || src[0] != 'e' && src[0] != 'E':
	case isDigit(src[1]):
		return 1
	case len(src) > 2 && (src[1] == '+' || src[1] == '-') && isDigit(src[2]):
		return 2
	}
	return 0
}

// templateOpener passes over a quote or the first line of a heredoc, and returns what will close it.
func (s *scanner) templateOpener() (closer string) {
	if s.skip(`"`) {
		return `"`
	} else if !s.at("<<") {
		return ""
	}
	end := s.end + len("<<")
	for end < len(s.src) && isInName(s.src[end]) {
		end++
	}
	if s.checkWord(end - s.end); s.stopped() {
		return ""
	}
	// Only the lexer knows which letters a marker may have.
	tokens, _ := hclsyntax.LexExpression(s.src[s.end:min(end+len("\r\n"), len(s.src))], "", hcl.InitialPos)
	if tokens[0].Type != hclsyntax.TokenOHeredoc {
		return ""
	}
	s.end += len(tokens[0].Bytes)
	return strings.Trim(strings.TrimLeft(string(tokens[0].Bytes), "<-"), "\r\n")
}

// template scans a quoted string, a heredoc up to its marker, or without a closer
// the whole text. It returns the height of what it found.
func (s *scanner) template(closer string, depth int) (height int) {
	quoted, start := closer == `"`, s.end
	var directives, pieces int
	// The parser cuts the text at each line break, $ and %, and joins the pieces in quadratic time.
	cut := func() {
		pieces++
		s.tokens += 1 + (s.end-start+16*pieces)>>15
	}
	cut()
	for atLineStart := true; s.more(); {
		if quoted && s.skip(closer) || !quoted && atLineStart && s.heredocEnd(closer) {
			s.tokens++
			return height
		}
		atLineStart = false
		switch c := s.src[s.end]; {
		case c == '\n' || c == '\r' && !s.at("\r\n") && closer != "":
			s.end++
			atLineStart, s.broken = true, quoted || c == '\r'
			cut()
		case c == '\\' && quoted:
			s.end++
			s.tokens++ // The parser takes each escape apart.
			if r := s.skipRune(); r == '\n' || r == '\r' {
				s.broken = true
			}
		case c != '$' && c != '%':
			s.skipRune()
		case s.skip("${") || s.skip("%{"):
			s.skip("~")
			inner, keyword := s.code(inInterpolation, depth+directives+1)
			if height = max(height, directives+1+inner); c == '%' {
				directives = max(0, directives+directiveLevels[keyword])
			}
			s.tokens++
			start = s.end
			cut()
		default:
			if !s.skip("$${") && !s.skip("%%{") {
				s.end++
			}
			cut()
			cut()
		}
	}
	s.broken = s.broken || closer != ""
	return height
}

var directiveLevels = map[string]int{"if": 1, "for": 1, "endif": -1, "endfor": -1}

// heredocEnd passes over a line that holds only the marker, but for its line break.
func (s *scanner) heredocEnd(marker string) bool {
	line, _, whole := bytes.Cut(s.rest(), []byte("\n"))
	found := marker != "" && whole && string(bytes.TrimSpace(line)) == marker
	if found {
		// A stray carriage return ends all lexing.
		s.broken = bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r')
		s.end += len(line)
	}
	return found
}

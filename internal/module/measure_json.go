package module

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	hcljson "github.com/hashicorp/hcl/v2/json"
)

// measureJSON measures a JSON text, and if asked the templates in its strings. Other
// than for a string that HCL would misread, it does not look for syntax errors.
func measureJSON(src []byte, templates bool) measurement {
	s := scanner{src: src}
	for depth := 0; s.more(); {
		switch c := src[s.end]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			s.end++
			continue
		case c == '"':
			if literal := s.jsonString(); templates {
				s.addTemplate(literal)
			}
		case c == '[' || c == '{':
			s.end++
			depth++
			s.checkDepth(depth)
		case c == ']' || c == '}':
			s.end++
			depth--
		case s.word() == nil:
			s.end++
		}
		s.tokens++
	}
	return s.measurement
}

// jsonString passes over a string, and returns it with its quotes.
func (s *scanner) jsonString() []byte {
	start := s.end
	for s.end++; s.more() && !s.skip(`"`); {
		if r := s.skipRune(); r == '\\' {
			s.end = min(s.end+1, len(s.src))
		} else if r >= utf8.RuneSelf && (s.at(`"`) || s.at(`\"`) || s.at(`\\`)) {
			s.broken = s.broken || hidesNextCharacter(r)
		}
	}
	return s.src[start:s.end]
}

// hidesNextCharacter is true of signs such as U+0600, which HCL joins to the quote or
// backslash after them. It would then take the content of strings for structure.
func hidesNextCharacter(r rune) bool {
	_, diags := hcljson.ParseExpression([]byte(`["`+string(r)+`"]`), "")
	return diags.HasErrors()
}

func (s *scanner) addTemplate(literal []byte) {
	var text string
	if !bytes.ContainsAny(literal, `{\`) || json.Unmarshal(literal, &text) != nil || !isTemplate(text) {
		return
	}
	// A broken one is no error here: the engine takes some strings, such as a description, as they are.
	template := measureTemplate([]byte(text))
	s.tokens, s.excess = s.tokens+template.tokens, template.excess
}

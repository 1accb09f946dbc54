package redact

import (
	"encoding/base64"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	notBase64 = 0xff
	// minRun digits hold the shortest secret that is looked for inside base64.
	minRun = (tinyLength*8 + 5) / 6
)

// base64Values holds each digit's value, in the standard and the URL alphabet.
var base64Values = func() (values [256]byte) {
	for i := range values {
		values[i] = notBase64
	}
	for value := range byte(64) {
		values["ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[value]] = value
	}
	values['-'], values['_'] = values['+'], values['/']
	return values
}()

// A run is a stretch of text that may be base64, on one line or wrapped.
type run struct {
	text   string
	lines  []span
	digits int
}

// base64Runs yields the runs in text. Each is valid only until the next.
func base64Runs(text string) iter.Seq[run] {
	return func(yield func(run) bool) {
		r := run{text: text}
		for i := 0; i < len(text); {
			start := i
			for i < len(text) && base64Values[text[i]] != notBase64 {
				i++
			}
			if i == start {
				i++
				continue
			}
			r.lines, r.digits = append(r.lines, span{start, i}), r.digits+i-start
			i += lineBreak(text[i:])
			if i < len(text) && base64Values[text[i]] != notBase64 {
				continue
			}
			if r.digits >= minRun && !yield(r) {
				return
			}
			r.lines, r.digits = r.lines[:0], 0
		}
	}
}

// lineBreak measures the layout at the start of s, if that ends a line.
func lineBreak(s string) int {
	end := 0
	for end < len(s) {
		_, size := layout(s[end:])
		if size == 0 {
			break
		}
		end += size
	}
	if !strings.ContainsAny(s[:end], "\r\n") {
		return 0
	}
	return end
}

// decode reads the run without its first skip digits. Unlike encoding/base64 it
// takes both alphabets and any length.
func (r run) decode(skip int) string {
	var out strings.Builder
	out.Grow(r.digits * 6 / 8)
	var pending, bits uint
	for _, line := range r.lines {
		for i := line.start; i < line.end; i++ {
			if skip > 0 {
				skip--
				continue
			}
			pending, bits = pending<<6|uint(base64Values[r.text[i]]), bits+6
			if bits >= 8 {
				bits -= 8
				out.WriteByte(byte(pending >> bits & 0xff))
			}
		}
	}
	return out.String()
}

// trace returns the lines that hold a span of r.decode(skip). They are taken
// whole, since a match may be only a piece of the secret that they hold.
func (r run) trace(skip int, at span) span {
	first, last := skip+at.start*8/6, skip+(at.end*8-1)/6
	var whole span
	for _, line := range r.lines {
		if first >= 0 {
			whole.start = line.start
		}
		whole.end = line.end
		first, last = first-(line.end-line.start), last-(line.end-line.start)
		if last < 0 {
			break
		}
	}
	whole.end = len(r.text) - len(strings.TrimLeft(r.text[whole.end:], "="))
	return whole
}

// decodedText returns the text, if any, of which secret is the base64. Key files
// are often stored so, for the module to decode.
func decodedText(secret string) []string {
	data, err := base64.StdEncoding.DecodeString(secret)
	text := string(data)
	if err != nil || shorter(text, shortLength) || strings.ContainsFunc(text, isNoise) {
		return nil
	}
	return []string{text}
}

func isNoise(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }

// looksLikeText tells real base64 of text, which may hold further layers, from
// the noise that ordinary words decode to.
func looksLikeText(s string) bool {
	noise := 0
	for _, r := range s {
		if isNoise(r) {
			noise++
		}
	}
	return len(s) >= shortLength && (noise*4 <= len(s) || utf8.ValidString(s))
}

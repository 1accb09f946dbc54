package policy

import (
	"bytes"
	"strings"
)

// longestOutput is how much of each stream is kept, in bytes.
const longestOutput = 16 << 10

// An output keeps the start of a stream.
type output struct {
	start []byte
	cut   bool
}

func (o *output) Write(p []byte) (int, error) {
	room := min(len(p), longestOutput-len(o.start))
	o.start, o.cut = append(o.start, p[:room]...), o.cut || room < len(p)
	return len(p), nil
}

// String has only whole lines of a stream that was cut. The redaction that follows
// knows each line of a secret, but would miss a part of one.
func (o *output) String() string {
	if !o.cut {
		return string(o.start)
	}
	return string(o.start[:bytes.LastIndexByte(o.start, '\n')+1]) + "[the rest of its output is left out]"
}

// said is the program's output, to follow a sentence. The streams are kept apart,
// since one could write into the middle of a secret in the other.
func (e ending) said() (text string) {
	for _, stream := range []*output{e.stdout, e.stderr} {
		if printed := strings.TrimSpace(stream.String()); printed != "" {
			text += "\n" + printed
		}
	}
	return text
}

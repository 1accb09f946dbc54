package mistake_test

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/mistake"
)

func TestMessage(t *testing.T) {
	for message, texts := range map[string][]string{
		"a":                            {"a", "a"},
		"2 mistakes:\n  a\n  b":        {"a", "b", "a"},
		"it failed:\n  first\n  again": {"it failed:\n  first\n  again"},
	} {
		var list mistake.List
		for _, text := range texts {
			list.Add("%s", text)
		}
		if got := list.Message(); got != message {
			t.Errorf("%q are worded as %q, want %q", texts, got, message)
		}
	}
}

func TestMessageHoldsNoEscape(t *testing.T) {
	if message := (mistake.List{"\x1b[2J"}).Message(); strings.Contains(message, "\x1b") {
		t.Errorf("a terminal would obey %q", message)
	}
}

func TestNearest(t *testing.T) {
	if name, edits := mistake.Nearest("timout", []string{"lock_timeout", "timeout", "timeouts"}); name != "timeout" || edits != 1 {
		t.Errorf("got %q at %d edits", name, edits)
	}
	if name, edits := mistake.Nearest("timout", nil); name != "" || edits >= 0 {
		t.Errorf("among no names, got %q at %d edits", name, edits)
	}
}

func TestAListHasAnEnd(t *testing.T) {
	var list mistake.List
	for i := range 5000 {
		list.Add("%d", i)
	}
	if last := list[len(list)-1]; len(list) != 1000 || !list.Full() || !strings.Contains(last, "more") {
		t.Errorf("the list has %d mistakes, and ends with %q", len(list), last)
	}
}

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// This also runs under -short, as the quick check that the whole pipeline works.
func TestDemo(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, testkit.Tofu(t).Path, testkit.Mirror(t)); err != nil {
		t.Fatal(err)
	}
	want := `(?s)west +applied +\+2 .*north.database = north-.*west +unchanged +\+0 .*west +refused .*replaced because length changed`
	if !regexp.MustCompile(want).MatchString(out.String()) || strings.Contains(out.String(), "password") {
		t.Errorf("the demo printed:\n%s", &out)
	}
}

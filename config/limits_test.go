package config

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// numbered repeats a format, in which %[1]d counts from 1 and %[2]d from 0.
func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestLimitsOfADocument(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		strings.Repeat("[", 200_000):          "max depth of 100",
		strings.Repeat("- ", 200_000):         "max depth of 100",
		"[" + strings.Repeat("1,", 1_500_000): "limit of 1,000,000 commas",
		"a: &a [*a]":                          "contains itself",

		"a0: &a0 []\n" + numbered(200, "a%[1]d: &a%[1]d [*a%[2]d]\n"):                      "limit of 100 levels",
		"a0: &a0 {}\n" + numbered(40, "a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n"):        "limit of 2,000,000 keys and values",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 70) + "]": "limit of 64 MiB of text",
	} {
		_, err := Load(filesWith(t, testkit.Files{"env.yml": content}))
		wantMistake(t, content, err, want)
		wantMistake(t, content, err, "env.yml")
	}
}

func TestLimitsOfFiles(t *testing.T) {
	t.Parallel()
	huge := fileWith(t, "")
	must(t, os.Truncate(huge, 1<<30))
	_, err := readReport(huge, Source{}, "")
	wantMistake(t, huge, err, "f.yml: it is larger than the limit of 256 MiB")

	paths := []string{huge}
	if runtime.GOOS != "windows" {
		paths = append(paths, "/dev/zero")
	}
	for _, path := range paths {
		_, err = ReadMachine(path)
		wantMistake(t, path, err, path+": it is larger than the limit of 16 MiB")
		_, err = ReadKey(path)
		wantMistake(t, path, err, "limit of 64 KiB")
	}
}

func TestAFileOfOnlyMistakesIsCutShort(t *testing.T) {
	t.Parallel()
	_, err := Load(filesWith(t, testkit.Files{"env.yml": numbered(20_000, "key%[1]d: %[2]d\n")}))
	if got := tfdeploy.Errors(err)[0].Mistakes; len(got) != 1000 {
		t.Errorf("%d mistakes are listed", len(got))
	}
}

func TestALargeFleetIsWithinTheLimits(t *testing.T) {
	t.Parallel()
	list := "[" + strings.Repeat("1,", 1<<19) + "1]"
	r, err := Load(filesWith(t, testkit.Files{"env.yml": "params: {workspace: '{host}'}\ntargets:\n" +
		"- {host: first, vars: {list: '" + list + "'}, labels: &labels {" + numbered(50, "k%[1]d: v%[2]d, ") + "}}\n" +
		numbered(5000, "- {host: h%[1]d, labels: {<<: *labels, n: %[2]d}}\n")}))
	must(t, err)
	if targets := r.Request.Targets; len(targets) != 5001 || targets[0].Vars["list"] != list || len(targets[5000].Labels) != 51 {
		t.Errorf("got %d targets, the last of which is %v", len(targets), targets[len(targets)-1])
	}
}

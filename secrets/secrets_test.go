package secrets_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/secrets"
)

type echo struct{}

func (echo) Secret(_ context.Context, reference string) (string, error) { return reference, nil }

func TestReferencesAreReadAtEachCall(t *testing.T) {
	dir := testkit.Dir(t, testkit.Files{"key": "old", "large": strings.Repeat("x", 1<<20+1)})
	resolver, err := secrets.New(map[string]string{
		"env": "env:SECRETS_TEST", "empty": "env:SECRETS_TEST_EMPTY", "unset": "env:SECRETS_TEST_UNSET",
		"relative": "file:key", "absolute": "file:" + filepath.Join(dir, "key"),
		"missing": "file:missing", "directory": "file:.", "large": "file:large",
		"plugged": "echo:a:b#c",
	}, secrets.WithScheme("echo", echo{}), secrets.WithBaseDir(dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SECRETS_TEST_EMPTY", "")
	for _, value := range []string{"first", " rotated\n"} {
		t.Setenv("SECRETS_TEST", value)
		if err := os.WriteFile(filepath.Join(dir, "key"), []byte(value), 0o600); err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]string{"env": value, "relative": value, "absolute": value, "empty": "", "plugged": "a:b#c"} {
			if got, err := resolver.Secret(t.Context(), name); got != want || err != nil {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
	for name, want := range map[string]string{
		"unset": "SECRETS_TEST_UNSET is not set", "missing": filepath.Join(dir, "missing"),
		"directory": "not a regular file", "large": "1 MiB", "unknown": `no secret is named "unknown"`,
	} {
		if _, err := resolver.Secret(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestEveryMistakeIsReportedWithoutItsText(t *testing.T) {
	_, err := secrets.New(
		map[string]string{"": "env:A", "a": "hunter22", "b": "hunter22:x", "c": "file:", "d": "env:KEY=hunter22"},
		secrets.WithScheme("vault:", echo{}), secrets.WithScheme("none", nil),
		secrets.WithScheme("echo", echo{}), secrets.WithScheme("echo", echo{}),
	)
	if err == nil || strings.Contains(err.Error(), "hunter22") {
		t.Fatalf("got %v", err)
	}
	for _, want := range []string{
		"name is empty", `"a": the reference must start with one of echo:, env:, file:`, `"b": the reference must`,
		`"c": nothing follows`, `"d": env: takes`, "without a colon", "has no source", "given twice",
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in:\n%v", want, err)
		}
	}
}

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
		"missing": "file:missing.txt", "directory": "file:.", "large": "file:large",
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
		"directory": "not a regular file", "large": "1 MiB", "unknown": "no secret has that name",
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

func TestAPastedValueIsNotRepeated(t *testing.T) {
	for _, value := range []string{"hunter22", "Tr0ub4dor&3", "AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY", strings.Repeat("long", 100)} {
		resolver, err := secrets.New(map[string]string{"env": "env:" + value, "file": "file:" + value}, secrets.WithBaseDir(t.TempDir()))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"env", "file", value} {
			if _, err := resolver.Secret(t.Context(), name); err == nil || strings.Contains(err.Error(), value) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
	if _, err := secrets.New(map[string]string{"postgres://me:hunter22@db": "db"}); err == nil || strings.Contains(err.Error(), "hunter22") {
		t.Errorf("a value and a name in each other's place gave %v", err)
	}
}

// New never repeats a reference, and hands a source all that follows its scheme.
func FuzzReference(f *testing.F) {
	for _, seed := range []string{"", "env:", "env:A=", "echo:a:b#", "file:\x00", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		reference := start + "hunter22"
		resolver, err := secrets.New(map[string]string{"name": reference}, secrets.WithScheme("echo", echo{}))
		if err != nil && strings.Contains(err.Error(), "hunter22") {
			t.Fatal(err)
		}
		if want, ok := strings.CutPrefix(reference, "echo:"); ok {
			if got, err := resolver.Secret(t.Context(), "name"); got != want || err != nil {
				t.Fatalf("got %q, %v", got, err)
			}
		}
	})
}

package module

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func readLocks(t *testing.T, content string) ([]Lock, error) {
	return ReadLocks(filepath.Join(testkit.Dir(t, files{LockFile: content}), LockFile))
}

func TestLocksSuitTheEngine(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		locks, err := readLocks(t, e.Module(t, "", "", "random")[LockFile])
		must(t, err)
		if len(locks) != 1 || locks[0].Address != DefaultRegistry(e.Name == "tofu")+"/hashicorp/random" || len(locks[0].Hashes) == 0 {
			t.Fatalf("read %+v", locks)
		}
		dir := testkit.Dir(t, files{"main.tf": string(Requiring(locks)), LockFile: string(LockFileOf(locks))})
		if out := run(t, e, dir, "init -lockfile=readonly -plugin-dir="+testkit.Mirror(t)); !strings.Contains(out, "random v"+locks[0].Version) {
			t.Errorf("init said:\n%s", out)
		}
	})
}

func TestLockFileRoundTrip(t *testing.T) {
	t.Parallel()
	locks := []Lock{{"example.com:8443/a/b", "1.0.0-rc.1+x", []string{"h1:a", "zh:b"}}, {"example.com/c/b", "2.0.0", nil}}
	got, err := readLocks(t, string(LockFileOf(locks)))
	must(t, err)
	equal(t, got, locks)
	equal(t, strings.Count(string(LockFileOf(locks)), "hashes"), 1)
}

func TestReadLocksRefuses(t *testing.T) {
	t.Parallel()
	entry := func(address, version, hashes string) string {
		return fmt.Sprintf("provider %q {\n version = %s\n hashes = %s\n}\n", address, version, hashes)
	}
	good := entry("a.io/b/c", `"1.0.0"`, "[]")
	bad := []string{good + good, "<<<<<<< HEAD\n", "provider {}"}
	for _, address := range []string{"../b/c", "./b/c", "/b/c", "a.io/../c", "a.io/b/..", `a\b/c/d`, "b/c", "c", "a.io/B/c", "a.io/b/c/d"} {
		bad = append(bad, entry(address, `"1.0.0"`, "[]"))
	}
	for _, version := range []string{`"../1"`, `"1.0.0/.."`, `"1.0.0\n"`, `">= 1"`, `""`, "null", "var.v"} {
		bad = append(bad, entry("a.io/b/c", version, "[]"))
	}
	for _, hashes := range []string{`"h1:a"`, "[1]", `[""]`, "var.h"} {
		bad = append(bad, entry("a.io/b/c", `"1.0.0"`, hashes))
	}
	for _, content := range bad {
		if _, err := readLocks(t, content); err == nil || !strings.HasPrefix(err.Error(), LockFile+":") {
			t.Errorf("got %v for\n%s", err, content)
		}
	}
	if _, err := ReadLocks(filepath.Join(t.TempDir(), LockFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no file: got %v", err)
	}
}

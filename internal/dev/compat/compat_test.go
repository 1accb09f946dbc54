// Package compat checks that programs which follow the released docs still compile.
package compat

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReleasedDocsAndExamplesCompile(t *testing.T) {
	packages := packagesIn(t, "testdata/released")
	if complaints := compile(t, packages...); complaints != "" {
		t.Errorf("this change breaks programs that follow the released docs:\n%s", complaints)
	}
	// The test cache does not see what the compiler reads, but it does see directories being listed.
	ours, _ := goList(t, append([]string{"-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}"}, packages...))
	for dir := range strings.Lines(ours) {
		if _, err := os.ReadDir(strings.TrimSuffix(dir, "\n")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAMissingNameIsNoticed(t *testing.T) {
	if complaints := compile(t, packagesIn(t, "testdata/broken")...); !strings.Contains(complaints, "undefined: tfdeploy.NoSuchName") {
		t.Errorf("the compiler said %q", complaints)
	}
}

// packagesIn is needed because the pattern ./... skips testdata.
func packagesIn(t *testing.T, root string) (packages []string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if dir := "./" + filepath.Dir(path); filepath.Ext(path) == ".go" && !slices.Contains(packages, dir) {
			packages = append(packages, dir)
		}
		return err
	})
	if err != nil || len(packages) == 0 {
		t.Fatalf("found %d packages in %s: %v", len(packages), root, err)
	}
	return packages
}

// compile asks for export data, since go build would spend most of its time on linking.
func compile(t *testing.T, packages ...string) (complaints string) {
	t.Helper()
	_, complaints = goList(t, append([]string{"-export"}, packages...))
	return complaints
}

func goList(t *testing.T, args []string) (listing, complaints string) {
	t.Helper()
	var stderr bytes.Buffer
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-buildvcs=false"}, args...)...)
	list.Env, list.Stderr = append(os.Environ(), "GOPROXY=off"), &stderr
	out, err := list.Output()
	if err != nil {
		return "", stderr.String() + err.Error()
	}
	return string(out), ""
}

package config

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

const shopDescriptor = "application: shop\nenvironment: prod\nartifact: {name: web, version: 1, source: web.tgz}\n"

// filesWith writes a valid release, with these files added or replaced. net.json is the import net.
func filesWith(t *testing.T, changed testkit.Files) Files {
	t.Helper()
	all := testkit.Files{"deploy.yml": shopDescriptor, "env.yml": "targets: [{host: a}]", "config.yml": ""}
	maps.Copy(all, changed)
	dir := testkit.Dir(t, all)
	files := Files{Descriptor: filepath.Join(dir, "deploy.yml"), Environment: filepath.Join(dir, "env.yml"), Machine: filepath.Join(dir, "config.yml")}
	if _, ok := all["net.json"]; ok {
		files.Reports = map[string]string{"net": filepath.Join(dir, "net.json")}
	}
	return files
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	return filepath.Join(testkit.Dir(t, testkit.Files{"f.yml": content}), "f.yml")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantMistake wants err to list exactly one mistake, with these words. Without any, it wants none.
func wantMistake(t *testing.T, input string, err error, words string) {
	t.Helper()
	if got := listed(err); words == "" && err != nil || words != "" && (len(got) != 1 || !strings.Contains(got[0], words)) {
		t.Errorf("%.200q gives %.300q, want %q", input, got, words)
	}
}

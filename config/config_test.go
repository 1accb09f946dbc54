package config

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestPathsAreRelativeToTheirFile(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t, testkit.Files{
		"app/deploy.yml": "application: a\nenvironment: e\nartifact: {name: a, version: 1, source: ../dist/a.tgz}",
		"ops/env.yml":    `{targets: [{host: a}], secrets: [{name: a, ref: "file:a.txt"}, {name: b, ref: "env:B"}]}`,
		"etc/config.yml": "recovery_dir: kept",
	})
	in := func(name string) string { return filepath.Join(dir, name) }
	r, err := Load(Files{Descriptor: in("app/deploy.yml"), Environment: in("ops/env.yml"), Machine: in("etc/config.yml")})
	must(t, err)
	want := []string{in("dist/a.tgz"), "file:" + in("ops/a.txt"), "env:B", in("etc/kept"), "https://x.test/a"}
	got := []string{r.Request.Artifact.Source, r.Secrets["a"], r.Secrets["b"], r.Machine.RecoveryDir, locate(dir, "https://x.test/a")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDescriptorMustMatchTheEnvironment(t *testing.T) {
	t.Parallel()
	for names, want := range map[string]string{
		"application: shop\nenvironment: prod": "",
		"environment: staging":                 `env.yml is for the environment "staging", but`,
		"application: blog":                    `deploy.yml names "shop"`,
	} {
		_, err := Load(filesWith(t, testkit.Files{"env.yml": "targets: [{host: a}]\n" + names}))
		wantMistake(t, names, err, want)
	}
}

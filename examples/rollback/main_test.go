package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestARollbackIsGuardedLikeAnyDeploy(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		dir := t.TempDir()
		publish := func(version, hcl string) string {
			path := filepath.Join(dir, version+".tgz")
			if err := os.Rename(testkit.Archive(t, engine.Module(t, "", hcl)), path); err != nil {
				t.Fatal(err)
			}
			return path
		}
		expect := func(want string, args ...string) {
			t.Helper()
			var out strings.Builder
			err := run(t.Context(), &out, append([]string{dir}, args...), tfdeploy.WithEngine(tfdeploy.Binary(engine.Path)),
				tfdeploy.WithCacheDir(filepath.Join(dir, "cache")), tfdeploy.WithRecoveryDir(filepath.Join(dir, "recovery")))
			if said := fmt.Sprint(&out, err); !strings.Contains(said, want) {
				t.Fatalf("%s: want %q, got:\n%s", args, want, said)
			}
		}
		add := func(name string) string { return fmt.Sprintf("resource \"terraform_data\" %q {}\n", name) }

		expect("v1 applied: +1 ~0 -0", "release", publish("v1", add("web")))
		expect("no earlier release", "back")
		expect("v2 applied: +1 ~0 -0", "release", publish("v2", add("web")+add("database")))
		expect("v3 applied: +1 ~0 -0", "release", publish("v3", add("web")+add("database")+add("queue")))
		expect("terraform_data.queue  removed from the module", "back")
		expect("v2 applied: +0 ~0 -1", "back", "terraform_data.queue")
		expect("that protect covers", "back", "*")
		publish("v1", add("impostor"))
		expect("not the expected", "back")
	})
}

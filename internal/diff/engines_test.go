package diff_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/diff"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return string(content)
}

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func golden(t *testing.T, name, got string) {
	t.Helper()
	if got = uuid.ReplaceAllString(got, "ID"); *update {
		must(t, os.WriteFile(filepath.Join("testdata", name), []byte(got), 0o644))
	}
	if d := cmp.Diff(read(t, name), got); d != "" {
		t.Errorf("%s (-want +got):\n%s", name, d)
	}
}

func TestRealPlans(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		dir := testkit.Dir(t, engine.Module(t, "", read(t, "before/main.tf"), "local"))
		run := func(args ...string) string {
			t.Helper()
			var said strings.Builder
			command := exec.Command(engine.Path, args...)
			command.Dir, command.Env, command.Stderr = dir, []string{"HOME=" + dir, "CHECKPOINT_DISABLE=1"}, &said
			out, err := command.Output()
			if err != nil {
				t.Fatalf("%s: %v\n%s", args[0], err, &said)
			}
			return string(out)
		}
		plan := func(flags ...string) string {
			run(append([]string{"plan", "-out=plan"}, flags...)...)
			return run("show", "-json", "plan")
		}
		run("init", "-plugin-dir="+testkit.Mirror(t))
		run("apply", "-auto-approve")

		policy := filepath.Join(dir, "policy.json")
		must(t, os.Rename(policy, policy+".away"))
		refreshed := render(t, plan("-refresh-only"), diff.Options{Refresh: true, HasSecretVars: true})
		golden(t, "refresh.txt", refreshed)
		must(t, os.Rename(policy+".away", policy))

		must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(read(t, "after/main.tf")), 0o644))
		changed := plan()
		golden(t, "plain.txt", render(t, changed, diff.Options{SkipOutput: "tfdeploy_owner"}))
		golden(t, "secret-vars.txt", render(t, changed, diff.Options{SkipOutput: "tfdeploy_owner", HasSecretVars: true}, "new-horse-battery"))

		attributes, err := diff.Attributes(strings.NewReader(changed))
		must(t, err)
		if d := cmp.Diff(map[string][]string{
			"local_file.policy":       {"content"},
			"terraform_data.backup":   {"triggers_replace"},
			"terraform_data.db":       {"input", "output"},
			"terraform_data.firewall": {"input", "output"},
			"terraform_data.follower": {"input", "triggers_replace"},
			"terraform_data.marked":   {"triggers_replace (sensitivity)"},
			"terraform_data.script":   {"triggers_replace"},
		}, attributes); d != "" {
			t.Error(d)
		}
	})
}

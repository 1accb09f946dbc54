package module

import (
	"fmt"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func requiring(constraints string) string {
	return fmt.Sprintf("terraform {\n required_version = %q\n}", constraints)
}

func TestCheckVersionAgreesWithTheEngine(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		version := strings.Fields(run(t, e, t.TempDir(), "version"))[1]
		for _, tree := range []files{
			{"a.tf": requiring("~> 1.0"), "b.tf.json": `{"terraform": {"required_version": "< 1.2"}}`},
			{"a.tf": requiring(">= 1.0.0-rc1")},
			{"a.tf": requiring(">= 9"), "override.tf": requiring(">= 1")},
			{"a.tf": requiring(">= 9"), "a.tofu": requiring(">= 1")},
		} {
			dir := testkit.Dir(t, tree)
			_, theirs := try(t, e, dir, "init")
			if ours := load(t, dir, e.Name == "tofu").CheckVersion(e.Name, version); (ours == nil) != (theirs == nil) {
				t.Errorf("%q: got %v, and from the engine %v", tree, ours, theirs)
			}
		}
	})
}

func TestCheckVersion(t *testing.T) {
	t.Parallel()
	const language = "language {\n compatible_with { opentofu = \">= 1.13\" }\n}"
	for _, test := range []struct {
		file, content    string
		tofu             bool
		version, refusal string
	}{
		{"a.tf", requiring(">= 1.12"), true, "1.11.5", `a.tf:2: required_version is ">= 1.12", which Engine 1.11.5 does not meet`},
		{"a.tf", requiring(">= 1.11.0"), true, "1.11.0-beta1", ""},
		{"a.tf", requiring(">= 1.0.0-rc1"), false, "1.15.0", "takes no prerelease"},
		{"a.tf", requiring("soon"), false, "1.15.0", ""},
		{"a.tf", requiring(">= 1.16"), false, "1.15.0", "a.tf:2: "},
		{"a.tf", requiring(">= 1.16"), true, "1.12.0-rc1", ""},
		{"a.tofu", requiring(">= 1.16"), true, "1.12.0", "a.tofu:2: "},
		{"a.tf", language, true, "1.12.0", `a.tf:2: opentofu is ">= 1.13"`},
	} {
		err := load(t, testkit.Dir(t, files{test.file: test.content}), test.tofu).CheckVersion("Engine", test.version)
		if test.refusal == "" {
			must(t, err)
		} else {
			wantError(t, err, test.refusal)
		}
	}
}

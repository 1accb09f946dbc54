package diff_test

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/diff"
	"github.com/manent-deployer/tfdeploy/internal/progress"
)

func render(t testing.TB, plan string, o diff.Options, secrets ...string) string {
	t.Helper()
	known := new(progress.Secrets)
	known.Hide(secrets...)
	o.Secrets = known
	shown, err := diff.Render(strings.NewReader(plan), o)
	must(t, err)
	return shown
}

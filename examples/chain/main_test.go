package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestTheServiceGoesToTheNetworksSites(t *testing.T) {
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		var out strings.Builder
		if err := run(t.Context(), e.Path, t.TempDir(), &out); err != nil {
			t.Fatal(err)
		}
		const want = `network-1 core applied 10.20.0.0/16
service-1 site-north applied 10.20.0.10 in 10.20.0.0/16
service-1 site-south applied 10.20.1.10 in 10.20.0.0/16
`
		if diff := cmp.Diff(want, out.String()); diff != "" {
			t.Error(diff)
		}
	})
}

//go:build unix

package manent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

var sampleRelease = releaseKey{
	Tenant: "untenanted", Application: "shop", Environment: "prod", Artifact: "net", Version: "1",
	SHA256: strings.Repeat("ab", 32), Params: map[string]string{"var.size": "3", "workspace": "{host}"},
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVersion1IsFoundAndRead(t *testing.T) {
	expires := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for host, want := range map[string]record{
		"unused":    {Format: 1, Expires: expires, Digest: "sha256:" + strings.Repeat("1", 64), Changes: strings.Repeat("2", 64), Protected: []string{"module.db"}},
		"contested": {Format: 1, Expires: expires, Contested: true},
		"used":      {Format: 1, Expires: expires},
	} {
		got, err := shelf("testdata/v1").read(sampleRelease.slot(host))
		if diff := cmp.Diff(&want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", host, err, diff)
		}
	}
}

// deployWith deploys host "a" over a record, as far as that goes without an engine.
func deployWith(t *testing.T, recordText string) (dir string, err error) {
	key, err := tfdeploy.GenerateKey()
	must(t, err)
	dir = testkit.Dir(t, testkit.Files{string(sampleRelease.slot("a")) + ".json": recordText})
	plugin, err := New(Config{ApprovedPlans: &ApprovedPlans{Dir: dir, Key: key}})
	must(t, err)
	k := sampleRelease
	_, err = plugin.Deploy(t.Context(), Request{
		Tenant: k.Tenant, Application: k.Application, Environment: k.Environment, Params: k.Params, Targets: []Target{{Host: "a"}},
		Artifact: Artifact{Name: k.Artifact, Version: k.Version, LocalPath: "unread.tgz", SHA256: strings.ToUpper(k.SHA256)},
	})
	return dir, err
}

func TestRecordsThatRefuseADeploy(t *testing.T) {
	for _, c := range []struct {
		record, says string
		code         tfdeploy.Code
		stays        bool
	}{
		{`{"format": 2, "expires": "2020-01-01T00:00:00Z"}`, "later release", tfdeploy.CodePlanMismatch, true},
		{`{"format": 1, "expires": "2999-01-01T00:00:00Z", "only": "x"}`, "later release", tfdeploy.CodePlanMismatch, true},
		{`{"format": 1, "exp`, "damaged", tfdeploy.CodePlanMismatch, true},
		{`{"format": 1, "expires": "2999-01-01T00:00:00Z", "digest": "sha256:1"}`, "missing", tfdeploy.CodePlanMismatch, false},
		{`{"format": 1, "expires": "2020-01-01T00:00:00Z", "digest": "sha256:1"}`, "expired", tfdeploy.CodePlanExpired, false},
	} {
		dir, err := deployWith(t, c.record)
		left, _ := filepath.Glob(filepath.Join(dir, "*.json"))
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.says) || tfdeploy.Retryable(err) || (len(left) == 1) != c.stays {
			t.Errorf("%s gave %v, and left %q", c.record, err, left)
		}
	}
}

func TestAFailedDeployLeavesNoRivalOfItsOwn(t *testing.T) {
	a, later, other := approved{shelf: shelf(t.TempDir())}, time.Now().Add(time.Hour), sampleRelease
	other.Version = "2"
	unused, contested, renewed, foreign := sampleRelease.slot("unused"), sampleRelease.slot("contested"), sampleRelease.slot("renewed"), other.slot("unused")
	plan := record{Expires: later, Digest: "sha256:1", Changes: "old"}
	must(t, errors.Join(
		a.shelf.write(unused, plan), a.shelf.write(renewed, plan), a.shelf.write(foreign, plan), a.shelf.write(contested, record{Expires: later, Contested: true}),
	))
	found, err := a.shelf.records()
	must(t, err)
	must(t, a.shelf.write(renewed, record{Expires: later, Digest: "sha256:2", Changes: "old"})) // by a dry-run during the deploy
	must(t, a.abandon(unused.release(), found))

	left, err := a.shelf.records()
	must(t, err)
	for at, want := range map[slot]bool{unused: false, contested: false, renewed: true, foreign: true} {
		if left[at].rivals(record{Changes: "new"}) != want {
			t.Errorf("rival is not %t: %+v", want, left[at])
		}
	}
}

func TestSweepRemovesOnlyWhatIsOursAndOld(t *testing.T) {
	expired, fresh := sampleRelease.slot("expired"), sampleRelease.slot("fresh")
	dir := testkit.Dir(t, testkit.Files{"draft-1": "", "draft-2": "", "plan.key": "", string(expired) + ".sealed": "", string(fresh) + ".sealed": ""})
	s, longAgo := shelf(dir), time.Now().Add(-2*draftLife)
	must(t, errors.Join(
		os.Chmod(dir, 0o755), os.Chtimes(filepath.Join(dir, "draft-1"), longAgo, longAgo), os.Chtimes(filepath.Join(dir, "plan.key"), longAgo, longAgo),
		s.write(expired, record{Expires: longAgo}), s.write(fresh, record{Expires: time.Now().Add(time.Hour)}),
	))
	must(t, s.locked(t.Context(), s.sweep))

	entries, err := os.ReadDir(dir)
	must(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	want := []string{"draft-2", "lock", "plan.key", string(fresh) + ".json", string(fresh) + ".sealed"}
	if slices.Sort(want); !slices.Equal(left, want) {
		t.Errorf("left %q", left)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is not private: %v, %v", info, err)
	}
}

package tfdeploy_test

import (
	"os"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

// keepSnapshots gives the site snapshots under a new key.
func (s *site) keepSnapshots(keep int) {
	key, err := tfdeploy.GenerateKey()
	must(s.t, err)
	s.options = append(s.options, tfdeploy.WithSnapshots(tfdeploy.SnapshotOptions{Dir: s.path("snapshots"), Key: key, Keep: keep}))
}

func (s *site) snapshotsOf(host string) []tfdeploy.Snapshot {
	s.t.Helper()
	list, err := s.deployer().Snapshots(s.t.Context(), s.request(), host)
	must(s.t, err)
	return list
}

func (s *site) restoreSnapshot(host, id, confirm string) (*tfdeploy.Restored, error) {
	return s.deployer().Restore(s.t.Context(), s.request(), host, tfdeploy.RestoreOptions{Snapshot: id, Confirm: confirm})
}

// growWithSnapshot leaves two servers, and returns the snapshot that has one.
func (s *site) growWithSnapshot(keep int) (id string) {
	s.t.Helper()
	s.keepSnapshots(keep)
	s.module(servers)
	for _, count := range []string{"1", "2"} {
		s.params["var.servers"] = count
		s.deploy().ok()
	}
	list := s.snapshotsOf("a")
	equal(s.t, len(list), 1)
	return list[0].ID
}

func TestRestore(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		id := s.growWithSnapshot(0)
		for _, content := range filesUnder(t, s.path("snapshots")) {
			wantHidden(t, content, "terraform_data", "lineage")
		}
		s.hosts("a", "b")
		writes := s.state.Writes()
		_, err := s.restoreSnapshot("b", id, "shop/prod")
		wantError(t, err, tfdeploy.CodeWrongState, "another state")
		_, err = s.restoreSnapshot("a", id, "")
		wantError(t, err, tfdeploy.CodeInvalidRequest, "terraform_data.server[1]", "shop/prod")
		s.params["protect"] = "terraform_data.server"
		_, err = s.restoreSnapshot("a", id, "shop/prod")
		wantError(t, err, tfdeploy.CodeProtected, "terraform_data.server[1]")
		equal(t, s.state.Writes(), writes)

		delete(s.params, "protect")
		done, err := s.restoreSnapshot("a", id, "shop/prod")
		must(t, err)
		equal(t, done.Forgotten, []string{"terraform_data.server[1]"})
		equal(t, len(s.state.Resources("a")), 1)
		_, err = s.restoreSnapshot("a", done.Saved, "")
		must(t, err)
		s.hosts("a")
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
	})
}

func TestARemovedWorkspaceIsRestored(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.usePostgres()
		s.keepSnapshots(0)
		s.module(servers)
		s.deploy().ok()
		s.operate(retirement).ok()
		_, err := s.restoreSnapshot("a", s.snapshotsOf("a")[0].ID, "")
		must(t, err)
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
	})
}

func TestNothingIsAppliedWithoutItsSnapshot(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(servers)
		s.deploy().ok()
		s.keepSnapshots(0)
		must(t, os.WriteFile(s.path("snapshots"), nil, 0o600))
		s.params["var.servers"] = "3"
		writes := s.state.Writes()
		s.deploy().fails(tfdeploy.CodeApplyFailed, "snapshot")
		equal(t, s.state.Writes(), writes)

		must(t, os.Remove(s.path("snapshots")))
		s.deploy().does("create terraform_data.server[2]")
	})
}

func TestAFailedRestoreKeepsItsSnapshot(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.params["backend.retry_max"] = "0"
		id := s.growWithSnapshot(1)
		s.state.RefuseWrites(true)
		if _, err := s.restoreSnapshot("a", id, "shop/prod"); err == nil {
			t.Fatal("the restore succeeded without a write")
		}
		s.state.RefuseWrites(false)
		_, err := s.restoreSnapshot("a", id, "shop/prod")
		must(t, err)
	})
}

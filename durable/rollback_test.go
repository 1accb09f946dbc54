package durable_test

import (
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/durable"
)

func TestARollbackHasOnlyThePermissionsThatStillStand(t *testing.T) {
	s := tofuSite(t)
	s.start("one")
	deploy := func(id, names string, permitted tfdeploy.Params) {
		r := s.release(id, "a")
		params := &r.Request.Params
		params.Vars["names"], params.MaxDestroy, params.AllowDestroy = names, permitted.MaxDestroy, permitted.AllowDestroy
		s.await(s.submit(r).ID, durable.StateSucceeded)
	}
	undo := func(id string, opts durable.RollbackOptions) string {
		return s.ok(s.client.Rollback(t.Context(), id, opts)).ID
	}
	scratch := `terraform_data.x["scratch"]`

	deploy("loose", "one", tfdeploy.Params{MaxDestroy: 1, AllowDestroy: []string{"terraform_data.x", scratch}})
	deploy("v2", "one,database,scratch", tfdeploy.Params{AllowDestroy: []string{scratch}})
	s.awaitFailure(undo("v2", durable.RollbackOptions{}), tfdeploy.CodeDestroyLimit, "database")
	s.await(undo("v2", durable.RollbackOptions{ID: "once", MaxDestroy: new(1)}), durable.StateSucceeded)

	deploy("v3", "one,database", tfdeploy.Params{MaxDestroy: 1})
	s.awaitFailure(undo("v3", durable.RollbackOptions{}), tfdeploy.CodeDestroyLimit, "database")
	_, err := s.client.Rollback(t.Context(), "v3", durable.RollbackOptions{MaxDestroy: new(1)})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "is taken")
}

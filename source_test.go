package tfdeploy_test

import (
	"os"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestADirectoryIsDeployedAndNeverWrittenTo(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		files := testkit.Files{"main.tf": `
			resource "random_pet" "name" {
			  provisioner "local-exec" { command = "touch made" }
			}`}
		s.source, s.params = testkit.Dir(t, files), map[string]string{}
		s.options = append(s.options, tfdeploy.WithBackend(tfdeploy.LocalBackend(s.path("states"))))
		req := s.request()
		req.Artifact.Version = ""
		s.outcome(s.deployer().Deploy(t.Context(), req)).does("create random_pet.name")
		s.applyApproved(s.sealOperation(tfdeploy.Operation{Replace: []string{"random_pet.name"}})).does("replace random_pet.name")
		equal(t, filesUnder(t, s.source), files)
	})
}

func TestAnFSWithoutABackendBlockIsDeployed(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.params["backend_type"] = "http"
		req := s.request()
		req.Artifact = tfdeploy.Artifact{Name: "net", FS: os.DirFS(testkit.Dir(t, testkit.Files{"main.tf": `resource "terraform_data" "x" {}`}))}
		s.outcome(s.deployer().Deploy(t.Context(), req)).ok()
		equal(t, s.state.Resources("a"), []string{"terraform_data.x"})

		s.backend = "pg"
		s.module(servers)
		s.dryRun().fails(tfdeploy.CodeInvalidRequest, "backend_type", "pg")
	})
}

//go:build unix

package tfdeploy_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func (s *site) stateHas(text string) bool { return bytes.Contains(s.state.State("a"), []byte(text)) }

func TestAPlanWithoutChangesIsAppliedForTheStatesRecord(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const code = `
			provider "local" { alias = "other" }
			resource "terraform_data" "network" {}
			resource "local_file" "app" {
			  filename = "$SITE/app"
			  content  = "app"
			  %s
			}
			%s`
		const source = `data "local_file" "settings" { filename = "${path.module}/backend.tf" }`
		s.module(fmt.Sprintf(code, "", source), "local")
		s.deploy().ok()
		for _, step := range []struct{ argument, block, trace string }{
			{"depends_on = [terraform_data.network]", source, `"terraform_data.network"`},
			{"provider = local.other", source, `].other`},
			{"provider = local.other", "", `"settings"`},
		} {
			before := s.stateHas(step.trace)
			s.module(fmt.Sprintf(code, step.argument, step.block), "local")
			s.deploy().ok().has(tfdeploy.StatusUnchanged)
			if s.stateHas(step.trace) == before {
				t.Fatalf("the state's record of %s is as it was", step.trace)
			}
		}
		tally, writes := tallyEngine(s), s.state.Writes()
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
		tally.is(t, engineTally{"init": 1, "plan": 1})
		equal(t, s.state.Writes(), writes)
	})
}

// encryptedWith encrypts states and plans by one of the methods "old" and "new", and reads them by a fallback too.
func encryptedWith(method, fallback string) string {
	if fallback != "" {
		fallback = "fallback { method = method." + fallback + " }"
	}
	code := `method "unencrypted" "plain" {}`
	for _, name := range []string{"old", "new"} {
		code += fmt.Sprintf(`
			key_provider "pbkdf2" %[1]q {
			  passphrase = "the %[1]s passphrase of this state"
			  iterations = 200000
			}
			method "aes_gcm" %[1]q { keys = key_provider.pbkdf2.%[1]s }`, name)
	}
	return fmt.Sprintf("terraform {\nencryption {\n%[1]s\nstate {\nmethod = method.aes_gcm.%[2]s\n%[3]s\n}\nplan { method = method.aes_gcm.%[2]s }\n}\n}", code, method, fallback)
}

func TestEncryptionIsTurnedOnAndItsKeyRotated(t *testing.T) {
	onTofu(t, func(t *testing.T, s *site) {
		s.module(namedServer)
		s.deploy().ok()
		s.module(namedServer + encryptedWith("old", "unencrypted.plain"))
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
		equal(t, s.stateHas("terraform_data"), false)

		s.module(namedServer + encryptedWith("new", "aes_gcm.old"))
		s.deploy().ok().has(tfdeploy.StatusUnchanged)
		s.module(namedServer + encryptedWith("new", ""))
		s.deploy().ok().has(tfdeploy.StatusUnchanged)

		writes := s.state.Writes()
		equal(t, s.deploy().ok().Outputs, map[string]string{"name": "web"})
		s.deployAs(staging).fails(tfdeploy.CodeWrongState, `environment "prod"`)
		equal(t, s.state.Writes(), writes)
	})
}

package tfdeploy_test

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestTheEnginesLogHoldsNoSecret(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		const token, password = "Zq8xKw3VbN7mPd2RtY6uHs9LcF4g", "Jm5nTc8WyB2kXv7QaE3r"
		s.module(`
			variable "password" {}
			resource "terraform_data" "x" {
			  input = var.password
			  provisioner "local-exec" {
			    command = "echo hello; echo $TOKEN; echo $TOKEN | fold -w 10; echo user:$TOKEN | base64 | fold -w 16; exit 1"
			  }
			}`)
		s.params["env.TOKEN"], s.secrets["token"] = "token", token
		s.params["secret_var.password"], s.secrets["db"] = "db", password
		var log strings.Builder
		keep := tfdeploy.WithEngineLog(func(line tfdeploy.LogLine) { log.WriteString(line.Target + " " + line.Text + "\n") })
		s.operate(tfdeploy.Operation{}, keep, tfdeploy.WithEngineLogLevel("trace")).fails(tfdeploy.CodeApplyFailed).warns(tfdeploy.WarningDebugLog, "may hold values")

		for _, want := range []string{"a terraform_data.x: hello\n", "Creating...", "[TRACE]"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %q", want)
			}
		}
		wantHidden(t, log.String(), password, token[:10], token[10:20], token[7:19])
	})
}

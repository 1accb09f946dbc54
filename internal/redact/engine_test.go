package redact

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

const leakyModule = `
variable "secret" {}
resource "terraform_data" "leak" {
  for_each = toset([var.secret])
  provisioner "local-exec" {
    command = "echo \"$S\"; echo \"$S\" | base64; echo '${urlencode(var.secret)} ${base64encode("me:${var.secret}")}'; exit 1"
    environment = { S = var.secret }
  }
}
check "leak" {
  assert {
    condition     = var.secret == ""
    error_message = "a sentence that is long enough to be wrapped inside ${jsonencode(var.secret)}"
  }
}`

func TestWhatRealEnginesPrint(t *testing.T) {
	const secret = "zebra\"quartz ${amber} lynx%{otter} walnut falcon\nmango<violet & pebble tundra"
	testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
		for _, format := range []string{"-input=false", "-no-color", "-json"} {
			apply := exec.CommandContext(t.Context(), engine.Path, "apply", "-auto-approve", format)
			apply.Dir = testkit.Dir(t, testkit.Files{"main.tf": leakyModule})
			apply.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "CHECKPOINT_DISABLE=1", "TF_VAR_secret=" + secret}
			printed, _ := apply.CombinedOutput() // the provisioner fails on purpose
			clean := knowing(secret).Text(string(printed))
			for _, piece := range []string{"zebra", "amber", "otter", "falcon", "violet", "tundra", encode64(secret)[:12], encode64(secret)[76:88]} {
				if !strings.Contains(string(printed), piece) {
					t.Fatalf("%s: the engine did not print %q:\n%s", format, piece, printed)
				}
				if strings.Contains(clean, piece) {
					t.Fatalf("%s: %q is left:\n%s", format, piece, clean)
				}
			}
		}
	})
}

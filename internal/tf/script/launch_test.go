package script

import (
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/engine"
)

func TestWhatTheScriptDoesNotKnowFailsLoudly(t *testing.T) {
	for args, want := range map[string]string{
		"destroy -json":           "no such command",
		"workspace new -no-color": "no such command",
		"plan -json -destroy":     "no flag -destroy",
		"apply -json x -target=a": "no flag -target",
	} {
		var complaint error
		_, err := New(func(err error) { complaint = err }).Launch(t.Context(), engine.Command{Args: strings.Fields(args), LogDir: t.TempDir()})
		if err == nil || complaint == nil || !strings.Contains(complaint.Error(), want) {
			t.Errorf("%s gave %v, and the complaint %v", args, err, complaint)
		}
	}
}

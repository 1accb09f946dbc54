package main

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/manent-deployer/tfdeploy/durable"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestDurableScripts(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("starts many engines")
	}
	engine, mirror := testkit.Tofu(t), testkit.Mirror(t)
	params := scripts("testdata/durable")
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("XDG_STATE_HOME", env.WorkDir+"/user state")
		config := fmt.Sprintf("{binary: %q, provider_mirror: %q, local_state_dir: state, plugin_cache_dir: cache, work_dir: work, recovery_dir: recovery}",
			engine.Path, mirror)
		return os.WriteFile(env.WorkDir+"/config.yml", []byte(config), 0o600)
	}
	// "await ID STATE" leaves the release's report on standard output.
	params.Cmds["await"] = func(ts *testscript.TestScript, _ bool, args []string) {
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(500 * time.Millisecond) {
			_ = ts.Exec("tfdeploy", "status", args[0], "--json") // A failed release has a report too.
			var status durable.Status
			ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &status))
			if string(status.State) == args[1] {
				return
			} else if !status.Finished.IsZero() || time.Now().After(deadline) {
				ts.Fatalf("the release is %s", status.State)
			}
		}
	}
	testscript.Run(t, params)
}

//go:build unix

package schemacache

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func probing(action string) string {
	return `
provider "probe" { name = "only" }
data "probe_self" "it" { do = "` + action + `" }`
}

func TestEachAliasHasItsOwnProvider(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		target := newTarget(t, `
provider "probe" { name = "first" }
provider "probe" {
  alias = "other"
  name  = "second"
}
data "probe_self" "a" { do = "print" }
data "probe_self" "b" { provider = probe.other }
output "both" { value = "${data.probe_self.a.result}, ${data.probe_self.b.result}" }`, "PROBE_TOKEN=north")
		relay := target.start()

		output, err := target.plan(e, relay.Env()).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "first of north, second of north") {
			t.Fatalf("plan: %v\n%s", err, output)
		}
		if relay.Served() == 0 || len(target.pids("schema")) != 1 || len(target.pids("configured")) != 2 {
			t.Errorf("served %d schemas; providers %v built one, and %v were configured", relay.Served(), target.pids("schema"), target.pids("configured"))
		}
		target.waitUntilGone("schema", "validator", "configured") // with their connections, before Close
		must(t, relay.Close())
	})
}

func TestInterruptReachesTheProvider(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		target := newTarget(t, probing("hang"))
		relay := target.start()
		plan := target.plan(e, relay.Env())
		must(t, plan.Start())
		testkit.WaitFor(t, "the provider to hang", func() bool { return target.pids("child") != nil })
		target.waitUntilGone("validator") // while the engine still holds its connection

		must(t, plan.Process.Signal(os.Interrupt))
		_ = plan.Wait() // an interrupted plan may or may not count as failed
		if target.pids("stopped") == nil {
			t.Error("the provider was not asked to stop")
		}
		must(t, relay.Close())
		target.waitUntilGone("configured", "child")
	})
}

func TestCrashIsADoubt(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		target := newTarget(t, probing("crash"))
		relay := target.start()
		if target.plan(e, relay.Env()).Run() == nil {
			t.Error("the plan succeeded")
		}
		if err := relay.Close(); err == nil || !strings.Contains(err.Error(), "ReadDataSource") {
			t.Errorf("Close() = %v, want the failed call", err)
		}
	})
}

func TestProvidersDieWithAKilledHost(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		target := newTarget(t, probing("hang"))
		host := exec.CommandContext(t.Context(), self(t), target.Dir)
		host.Args[0] = hostProgram
		_, err := host.StdinPipe()
		must(t, err)
		stdout, err := host.StdoutPipe()
		must(t, err)
		must(t, host.Start())
		attach, err := bufio.NewReader(stdout).ReadString('\n')
		must(t, err)
		_, socket, _ := strings.Cut(attach, `"String":"`)
		defer os.RemoveAll(filepath.Dir(socket))

		plan := target.plan(e, attach)
		must(t, plan.Start())
		testkit.WaitFor(t, "the provider to hang", func() bool { return target.pids("child") != nil })
		must(t, host.Process.Kill())
		_ = host.Wait() // killed

		target.waitUntilGone("configured", "child")
		if plan.Wait() == nil {
			t.Error("the plan succeeded")
		}
	})
}

func TestApplyIsRefused(t *testing.T) {
	t.Parallel()
	relay := newTarget(t, "").start()
	conn, err := dial(relay.servers[probeAddress].socket)
	must(t, err)
	defer conn.Close()

	err = conn.Invoke(t.Context(), "/tfplugin6.Provider/ApplyResourceChange", new([]byte), new([]byte))
	if status.Code(err) != codes.PermissionDenied || relay.Close() == nil {
		t.Errorf("apply gave %v, want a refusal and a doubt", err)
	}
}

func TestSocketsArePrivateUnderALongPath(t *testing.T) {
	t.Parallel()
	target := newTarget(t, "")
	target.SocketDir = filepath.Join(target.Dir, strings.Repeat("long", 40))
	must(t, os.Mkdir(target.SocketDir, 0o755))
	target.Env = append(target.Env, "TMPDIR="+target.SocketDir)
	relay := target.start()

	dir := filepath.Dir(relay.servers[probeAddress].socket)
	info, err := os.Stat(dir)
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("%s has mode %s", dir, info.Mode())
	}
	must(t, relay.Close())
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left: %v", dir, err)
	}
}

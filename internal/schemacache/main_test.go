//go:build unix

package schemacache

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
	"go.uber.org/goleak"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/internal/store"
)

const (
	probeAddress = "example.test/tests/probe"
	probeProgram = "terraform-provider-probe_v1.0.0"
	hostProgram  = "host"
)

// TestMain lets the test binary play other parts, by the name that it is started under.
func TestMain(m *testing.M) {
	var err error
	switch filepath.Base(os.Args[0]) {
	case probeProgram:
		err = tf6server.Serve(probeAddress, func() tfprotov6.ProviderServer { return &probe{stopped: make(chan struct{})} })
	case hostProgram:
		err = host(os.Args[1])
	default:
		goleak.VerifyTestMain(m)
	}
	if err != nil {
		panic(err)
	}
}

// host serves a target, says how to attach to it, and waits to be killed.
func host(dir string) error {
	relay, err := Start(context.Background(), configFor(dir))
	if err != nil {
		return err
	}
	fmt.Println(relay.Env())
	_, err = os.Stdin.Read(make([]byte, 1))
	return err
}

func configFor(dir string) Config {
	return Config{
		Providers: []Provider{{Address: probeAddress, Dir: filepath.Join(dir, "package"), Hash: "h1:probe"}},
		Types:     func() ([]string, error) { return []string{"probe_self", "probe_thing"}, nil },
		Env:       []string{"HOME=" + dir, "CHECKPOINT_DISABLE=1", "GORACE=atexit_sleep_ms=0"},
		Dir:       dir,
		SocketDir: dir,
		Store:     store.New(filepath.Join(dir, "cache"), 1<<30),
		AnySize:   true,
	}
}

// target is a directory with the probe's package, a module that uses it, and a cache.
type target struct {
	Config
	t *testing.T
}

func newTarget(t *testing.T, module string, env ...string) *target {
	t.Helper()
	dir := testkit.Dir(t, testkit.Files{"package/LICENSE": "", "main.tf": module, "versions.tf": `
terraform {
  required_providers {
    probe = { source = "` + probeAddress + `" }
  }
}`})
	must(t, os.Symlink(self(t), filepath.Join(dir, "package", probeProgram)))
	config := configFor(dir)
	config.Env = append(config.Env, env...)
	return &target{config, t}
}

func self(t *testing.T) string {
	t.Helper()
	program, err := os.Executable()
	must(t, err)
	return program
}

func (g *target) start() *Relay {
	g.t.Helper()
	relay, err := Start(g.t.Context(), g.Config)
	must(g.t, err)
	g.t.Cleanup(func() { _ = relay.Close() }) // tests that care close it themselves
	return relay
}

// schema is what a new relay would serve.
func (g *target) schema() *schema {
	g.t.Helper()
	return g.start().servers[probeAddress].schema
}

func (g *target) plan(e testkit.Engine, attach string) *exec.Cmd {
	command := exec.CommandContext(g.t.Context(), e.Path, "plan", "-no-color", "-input=false")
	command.Dir, command.Env = g.Dir, append(slices.Clone(g.Env), attach)
	return command
}

// pids lists the processes that noted the event, once each.
func (g *target) pids(event string) []int {
	events, _ := os.ReadFile(filepath.Join(g.Dir, "events")) // absent until the first
	var pids []int
	for line := range strings.Lines(string(events)) {
		if number, found := strings.CutPrefix(strings.TrimSpace(line), event+" "); found {
			pid, err := strconv.Atoi(number)
			must(g.t, err)
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

func (g *target) waitUntilGone(events ...string) {
	g.t.Helper()
	for _, event := range events {
		pids := g.pids(event)
		if len(pids) == 0 {
			g.t.Fatalf("no process noted %q", event)
		}
		testkit.WaitFor(g.t, "the end of each "+event+" process", func() bool { return !slices.ContainsFunc(pids, running) })
	}
}

// running is false for a zombie too: in a container, nothing may reap orphans.
func running(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

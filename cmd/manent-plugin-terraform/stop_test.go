//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

// gated builds one object, and then waits in a second for the file "open".
const gated = `
resource "terraform_data" "built" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.built]
  provisioner "local-exec" { command = "cd ${var.dir}; echo yes > began; until test -e open; do sleep 0.1; done" }
}`

func (s *site) awaitApply() {
	testkit.WaitFor(s, "the apply begins", func() bool { return s.read("began") != "" })
}

// begin returns a deploy's end, once its apply is at the gate.
func (s *site) begin(ctx context.Context, h *host, hosts ...string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := h.Deploy(ctx, s.request(hosts...))
		ended <- err
	}()
	s.awaitApply()
	return ended
}

func (s *site) awaitStopping() {
	testkit.WaitFor(s, "the plugin stops", func() bool { return strings.Contains(s.log.String(), "tfdeploy: stopping") })
}

func TestNoStateIsLost(t *testing.T) {
	faults := map[string]func(*site){
		"the call is canceled": func(s *site) {
			ctx, cancel := context.WithCancel(s.Context())
			ended := s.begin(ctx, s.start(), "a")
			cancel()
			wantFailure(s.T, <-ended, codes.Canceled)
		},
		"the plugin is killed": func(s *site) {
			h := s.start()
			ended := s.begin(s.Context(), h, "a")
			s.must(h.command.Process.Kill())
			wantFailure(s.T, <-ended, codes.Unavailable)
		},
		"manent is killed": func(s *site) {
			manent := exec.Command(os.Args[0], string(s.section()), protojson.Format(s.request("a")))
			manent.Env = append(os.Environ(), asHost+"=1")
			said, err := manent.StdoutPipe()
			s.must(err)
			s.must(manent.Start())
			var pid int
			_, err = fmt.Fscan(said, &pid)
			s.must(err)
			s.awaitApply()
			s.must(manent.Process.Kill())
			_ = manent.Wait()
			testkit.WaitFor(s, "the orphaned plugin exits", func() bool { return !isRunning(pid) })
		},
	}
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			testkit.EachEngine(t, func(t *testing.T, engine testkit.Engine) {
				s := newSite(t, engine, gated)
				strike(s)
				testkit.WaitFor(t, "the engine unlocks", func() bool { return len(s.states.Locks()) == 0 })
				if saved := s.states.Resources("a"); !slices.Contains(saved, "terraform_data.built") {
					t.Fatalf("the state has %q", saved)
				}
				s.write("open", "")
				retry := s.request("a")
				retry.Params["allow_destroy"], retry.Params["lock_timeout"] = "terraform_data.slow", "30s"
				if got := s.answer(s.start().Deploy(t.Context(), retry)).GetTargets()[0].GetDetails()["resources"]; got != "terraform_data.slow" {
					t.Errorf("the retry has built %q", got)
				}
			})
		})
	}
}

// isRunning is false for a zombie, which a container may never reap.
func isRunning(pid int) bool {
	if process, err := procfs.NewProc(pid); err == nil {
		stat, err := process.Stat()
		return err == nil && stat.State != "Z"
	}
	return syscall.Kill(pid, 0) == nil
}

func TestStoppingLetsTheRunningApplyFinish(t *testing.T) {
	for name, stop := range map[string]func(*host){
		"shutdown": func(h *host) { h.client.Kill() },
		"SIGTERM":  func(h *host) { _ = h.command.Process.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testkit.Tofu(t), gated)
			h := s.start()
			ended := s.begin(t.Context(), h, "a", "b")
			go stop(h)
			s.awaitStopping()
			s.write("open", "")
			wantFailure(t, <-ended, codes.Unavailable, "applied: a\nskipped, never started: b")
			testkit.WaitFor(t, "the plugin exits", h.client.Exited)
		})
	}
}

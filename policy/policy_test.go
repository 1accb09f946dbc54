//go:build unix

package policy_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
	"github.com/manent-deployer/tfdeploy/policy"
)

const emptyPlan = `{"format_version": "1.2"}`

func shell(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", script, "policy"}, args...)
}

// check returns the program's warnings and its error.
func check(ctx context.Context, p policy.Program, plan string) (warnings string, err error) {
	p.Name = "ports"
	err = p.Check(ctx, tfdeploy.Review{
		Request:  tfdeploy.Request{Application: "shop", Environment: "prod", Artifact: tfdeploy.Artifact{Name: "net"}},
		Target:   tfdeploy.Target{Host: "north"},
		PlanJSON: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(plan)), nil },
		Warn:     func(message string) { warnings += message },
	})
	return warnings, err
}

type verdict int

const (
	passes verdict = iota
	refuses
	none
)

// wantVerdict runs a command with and without Warn.
func wantVerdict(t *testing.T, p policy.Program, plan string, want verdict, words string) {
	t.Helper()
	for _, p.Warn = range []bool{false, true} {
		said, err := check(t.Context(), p, plan)
		if (err != nil) != (want == none || want == refuses && !p.Warn) || (said != "") != (want == refuses && p.Warn) {
			t.Fatalf("with Warn %t: the warning %q and the error %v", p.Warn, said, err)
		} else if err != nil {
			said = err.Error()
		}
		if want != passes && (!strings.Contains(said, `"ports"`) || !strings.Contains(said, words)) || strings.Contains(said, "no verdict") != (want == none) {
			t.Errorf("with Warn %t, want the policy's name and %q: %s", p.Warn, words, said)
		}
	}
}

func TestVerdicts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command []string
		want    verdict
		words   string
	}{
		"passes without reading": {shell("echo fine"), passes, ""},
		"reads the whole plan":   {shell("wc -c; exit 1"), refuses, "1000000"},
		"refuses on stderr":      {shell("echo Error: port open >&2; exit 1"), refuses, "\nError: port open"},
		"refuses in silence":     {shell("exit 1"), refuses, "the plan"},
		"floods its output":      {shell("yes line | head -c 9000000; exit 1"), refuses, "line\n[the rest of its output is left out]"},
		"fails":                  {shell("echo oops; exit 2"), none, "exit status 2\noops"},
		"is killed":              {shell("kill -9 $$"), none, "signal: killed"},
		"is missing":             {[]string{filepath.Join(t.TempDir(), "missing")}, none, "cannot be started"},
		"is not on PATH":         {[]string{"tfdeploy-no-such-policy"}, none, "not found"},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, policy.Program{Command: c.command}, emptyPlan+strings.Repeat(" ", 1_000_000-len(emptyPlan)), c.want, c.words)
		})
	}
}

func TestAPolicyThatHangsIsAnOutage(t *testing.T) {
	t.Parallel()
	hangs := policy.Program{Command: shell("trap 'exit 0' INT TERM; sleep 600"), Timeout: 50 * time.Millisecond}
	wantVerdict(t, hangs, emptyPlan, none, "still running after 50ms")
	var outage interface{ Transient() bool }
	if _, err := check(t.Context(), hangs, emptyPlan); !errors.As(err, &outage) || !outage.Transient() {
		t.Errorf("%v is not transient", err)
	}
}

func TestAPartOfAPlanPassesNothing(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"cat", "cat; exit 1"} {
		err := policy.Program{Name: "ports", Command: shell(script), Warn: true}.Check(t.Context(), tfdeploy.Review{
			PlanJSON: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(os.ErrClosed)), nil },
		})
		if !errors.Is(err, os.ErrClosed) {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestTheEnvironmentIsItsOwn(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the host's")
	said, err := check(t.Context(), policy.Program{Command: shell(`ls -ld "$HOME" | cut -c1-10; env | grep -Ev '^(PWD|OLDPWD|SHLVL|_)=' | sort; exit 1`), Warn: true}, emptyPlan)
	lines := strings.Split(said, "\n")
	if err != nil || len(lines) < 3 {
		t.Fatal(said, err)
	}
	if want := []string{
		"drwx------", lines[2], "PATH=" + os.Getenv("PATH"),
		"TFDEPLOY_APPLICATION=shop", "TFDEPLOY_ARTIFACT=net", "TFDEPLOY_ENVIRONMENT=prod", "TFDEPLOY_TARGET=north",
	}; !slices.Equal(lines[1:], want) {
		t.Errorf("got %q, want %q", lines[1:], want)
	}
	home, isHome := strings.CutPrefix(lines[2], "HOME=")
	if _, err := os.Stat(home); !isHome || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is left: %v", lines[2], err)
	}
}

// withChild is a policy whose child holds a pipe open. ended returns when the child has ended.
func withChild(t *testing.T, then string) (command []string, started func() (ended func())) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := exec.Command("mkfifo", pipe).Run(); err != nil {
		t.Fatal(err)
	}
	return shell(`exec 3>"$1"; sleep 3600 & `+then, pipe), func() func() {
		held, err := os.Open(pipe)
		if err != nil {
			t.Fatal(err)
		}
		return func() {
			defer held.Close()
			_, _ = io.ReadAll(held)
		}
	}
}

func TestChildrenEndWithThePolicy(t *testing.T) {
	t.Parallel()
	for _, then := range []string{"exit 0", "wait"} {
		command, started := withChild(t, then)
		ctx, cancel := context.WithCancel(t.Context())
		verdict := make(chan error)
		go func() {
			_, err := check(ctx, policy.Program{Command: command}, emptyPlan)
			verdict <- err
		}()
		ended := started()
		if then == "wait" {
			cancel()
		}
		if err := <-verdict; !errors.Is(err, ctx.Err()) {
			t.Errorf("%s: %v", then, err)
		}
		ended()
		cancel()
	}
}

func TestAPolicyEndsWithAKilledHost(t *testing.T) {
	t.Parallel()
	if given := os.Getenv("TEST_POLICY"); given != "" {
		_, err := check(t.Context(), policy.Program{Command: strings.Split(given, "\n")}, emptyPlan)
		t.Fatal("the host was not killed:", err)
	}
	command, started := withChild(t, "wait")
	host := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "TEST_POLICY="+strings.Join(command, "\n"), "TMPDIR="+t.TempDir())
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	ended := started()
	if err := host.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = host.Wait()
	ended()
}

func TestValidate(t *testing.T) {
	t.Parallel()
	for want, p := range map[string]policy.Program{
		"no name":               {Command: []string{"opa"}},
		"no command":            {Name: "a"},
		"list each one apart":   {Name: "a", Command: []string{"conftest test policy/"}},
		"a negative timeout":    {Name: "a", Command: []string{"opa"}, Timeout: -1},
		"name\nthe policy \"\"": {},
	} {
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), want) || p.Check(t.Context(), tfdeploy.Review{}) == nil {
			t.Errorf("want %q: %v", want, err)
		}
	}
	if err := (policy.Program{Name: "a", Command: []string{"/opt/our tools/check"}}).Validate(); err != nil {
		t.Error(err)
	}
}

func TestConftestAndOPA(t *testing.T) {
	t.Parallel()
	plan := func(source string) string {
		return `{"format_version": "1.2", "resource_changes": [{"address": "aws_security_group.web", "type": "aws_security_group", "change": {"after": {"ingress": [
			{"from_port": 20, "to_port": 25, "protocol": "tcp", "cidr_blocks": ["` + source + `"], "ipv6_cidr_blocks": null}]}}}]}`
	}
	for name, args := range map[string][]string{
		"conftest": {"test", "--no-color", "--parser", "json", "-", "--policy"},
		"opa":      {"eval", "--fail-defined", "--stdin-input", "--format", "raw", "data.main.deny[_]", "--data"},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(more ...string) policy.Program {
				return policy.Program{Command: slices.Concat([]string{testkit.Tool(t, name)}, args, more)}
			}
			const example = "../examples/policy"
			wantVerdict(t, with(example), plan("10.0.0.0/8"), passes, "")
			wantVerdict(t, with(example), plan("0.0.0.0/0"), refuses, "aws_security_group.web opens port 22 to 0.0.0.0/0")
			wantVerdict(t, with(testkit.Dir(t, testkit.Files{"a.rego": "package main\ndeny if {"})), plan(""), none, "rego_parse_error")
			wantVerdict(t, with("missing"), plan(""), none, "no such file")
			wantVerdict(t, with(example, "--mistyped"), plan(""), none, "unknown flag")
			wantVerdict(t, with(), plan(""), none, "needs an argument")
			wantVerdict(t, with(example, "--strict=maybe"), plan(""), none, "invalid argument")
		})
	}
	wantVerdict(t, policy.Program{Command: []string{testkit.Tool(t, "opa"), "eval", "--stdin-input"}}, plan(""), none, "specify query")
	wantVerdict(t, policy.Program{Command: []string{testkit.Tool(t, "conftest"), "test", "--config-file", "missing.toml", "-"}}, plan(""), none, "missing.toml")
}

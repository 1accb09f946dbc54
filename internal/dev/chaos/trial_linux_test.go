package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

const (
	host   = "a"
	secret = "tern-9f41c7d2-quartz"
	// objects is how many the module builds.
	objects = 4

	// firstRelease is in the state already, for half of the seeds.
	firstRelease = `resource "terraform_data" "old" {}`
	variables    = `
		variable "world" {}
		variable "attempt" {}
		variable "password" {}
	`
	// Each object is a file named after the attempt that built it, so that the directory
	// is a record of its own: it shows what a state has forgotten, and what was built twice.
	object = `
		resource "local_file" "%[1]s" {
		  filename   = "${var.world}/%[1]s.${var.attempt}"
		  content    = var.password
		  depends_on = [%[2]s]
		  lifecycle { ignore_changes = [filename] }
		  provisioner "local-exec" { command = "sleep %[3]s # ${var.password}" }
		}
	`
)

// A campaign is what one engine's trials share.
type campaign struct {
	engine          testkit.Engine
	cache, artifact string
	oldState        []byte
	pace            pace
}

func newCampaign(t *testing.T, engine testkit.Engine) *campaign {
	t.Helper()
	pack := func(hcl string) string { return testkit.Archive(t, engine.Module(t, "http", variables+hcl, "local")) }
	c := &campaign{engine: engine, cache: t.TempDir(), artifact: pack(firstRelease)}
	first := c.newTrial(t, script{})
	must(t, first.deploy())
	c.oldState = first.backend.State(host)

	c.artifact = pack(firstRelease +
		fmt.Sprintf(object, "net", "", "0.1") +
		fmt.Sprintf(object, "db", "local_file.net", "0.2") +
		fmt.Sprintf(object, "vm", "local_file.net", "0.1") +
		fmt.Sprintf(object, "dns", "local_file.db, local_file.vm", "0.1"))
	// One deploy without a fault sets the pace.
	rehearsal := c.newTrial(t, script{moment: moment{step: ended}, existing: true})
	if rehearsal.suffer(); rehearsal.err != nil || len(rehearsal.findings) > 0 {
		t.Fatalf("a deploy without a fault: %v %q", rehearsal.err, rehearsal.findings)
	}
	return c
}

// A trial is one deploy with one fault, and all that it takes to finish the job.
type trial struct {
	*testing.T
	*campaign
	script
	backend  *testkit.StateServer
	job      Job
	attempts int
	at       atomic.Int32 // the step that the host has reached

	err      error  // of the faulted deploy
	landed   step   // when the fault struck
	outcome  string // of the faulted deploy, in a word
	atStake  int    // the objects that it built
	story    strings.Builder
	findings []string
}

func (c *campaign) newTrial(t *testing.T, s script) *trial {
	t.Helper()
	trial := &trial{T: t, campaign: c, script: s, backend: testkit.NewStateServer(t), landed: ended}
	flat := trial.backend.Params()
	flat["backend.retry_max"], flat["lock_timeout"], flat["secret_var.password"] = "0", "0s", "password"
	params, err := tfdeploy.ParseParams(flat)
	must(t, err)
	trial.job = Job{
		Dir: t.TempDir(), Engine: c.engine.Path, Mirror: testkit.Mirror(t), Cache: c.cache,
		Grace: time.Minute, Secrets: Secrets{"password": secret},
		Request: tfdeploy.Request{
			Application: "shop", Environment: "prod", Targets: []tfdeploy.Target{{Host: host}}, Params: params,
			Artifact: tfdeploy.Artifact{Name: "net", Version: "1", Source: c.artifact},
		},
	}
	must(t, os.Mkdir(trial.path("work"), 0o700))
	if s.existing {
		trial.backend.SetState(host, c.oldState)
	}
	return trial
}

func (t *trial) path(name string) string { return filepath.Join(t.job.Dir, name) }

func (t *trial) nextAttempt() {
	t.attempts++
	t.job.Request.Params.Vars = map[string]string{"world": t.path("world"), "attempt": fmt.Sprint(t.attempts)}
}

// suffer runs the deploy that the fault strikes, and audits what it leaves.
func (t *trial) suffer() {
	if t.nextAttempt(); t.fault.prepare != nil {
		t.fault.prepare(t)
	}
	reached := make(chan struct{})
	process := Start(t, t.job, t.follow(reached))
	if t.fault.strike != nil {
		t.inject(process, reached)
	}
	report := process.Wait()
	t.auditProcesses(report.Result == nil)
	t.heal()

	t.outcome = "no report"
	if report.Result != nil {
		t.err, t.outcome = t.note("the faulted deploy", report.Result.Err()), "success"
	}
	if errs := tfdeploy.Errors(t.err); len(errs) > 0 {
		if t.outcome = string(errs[0].Code); !errs[0].Retryable {
			t.outcome += " (no retry)"
		}
		if t.fault.strike == nil {
			t.landed = step(t.at.Load())
		}
	}
	t.atStake = len(t.world())
	t.auditReport(report)
}

// follow tracks the host's steps, and times those before the fault.
func (t *trial) follow(reached chan<- struct{}) func(tfdeploy.Event) {
	at, since := step(-1), time.Now()
	return func(event tfdeploy.Event) {
		next := at.after(event)
		if next == at || event.Address == "terraform_data.old" {
			return
		}
		if at >= preparing && at < t.moment.step {
			t.pace[at].Store(int64(time.Since(since)))
		}
		if at < t.moment.step && next >= t.moment.step {
			close(reached)
		}
		at, since = next, time.Now()
		t.at.Store(int32(at))
	}
}

// mend does what each error says to do, until a deploy succeeds.
func (t *trial) mend() {
	const mostSteps = 6
	err := t.err
	for range mostSteps {
		if err = t.obey(err); err != nil {
			continue
		}
		if err = t.deploy(); err == nil {
			t.auditEnd()
			return
		}
	}
	t.find("stuck: %v", err)
}

func (t *trial) obey(err error) error {
	errs := tfdeploy.Errors(err)
	if len(errs) == 0 {
		return nil
	}
	switch e := errs[0]; {
	case e.Code == tfdeploy.CodeStateLocked && e.Lock != nil:
		return t.note("unlock", t.deployer().Unlock(t.Context(), t.job.Request, host, e.Lock.ID))
	case e.Code == tfdeploy.CodeStateUnsaved:
		return t.recover(tfdeploy.RecoverOptions{})
	case e.Code == tfdeploy.CodeStateUnknown:
		for _, file := range t.unrecorded(t.backend.State(host)) {
			if names(err, file) {
				must(t, os.Remove(file))
			}
		}
		return t.recover(tfdeploy.RecoverOptions{Discard: true})
	case e.Code == tfdeploy.CodeDestroyLimit:
		for line := range strings.Lines(e.Message) {
			if params := &t.job.Request.Params; strings.Contains(line, "tainted by") {
				params.AllowDestroy = append(params.AllowDestroy, strings.Fields(line)[0])
			}
		}
	}
	return nil
}

func (t *trial) deployer() *tfdeploy.Deployer {
	deployer, err := t.job.Deployer()
	must(t, err)
	return deployer
}

func (t *trial) deploy() error {
	t.nextAttempt()
	_, err := t.deployer().Deploy(t.Context(), t.job.Request)
	return t.note("deploy", err)
}

func (t *trial) recover(options tfdeploy.RecoverOptions) error {
	_, err := t.deployer().Recover(t.Context(), t.job.Request, host, options)
	return t.note(fmt.Sprintf("recover %+v", options), err)
}

func (t *trial) note(what string, err error) error {
	fmt.Fprintf(&t.story, "%s: %v\n", what, err)
	return err
}

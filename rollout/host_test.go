package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestAScheduleRunsOnlyItsOwnRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*tfdeploy.Request)
		runs   bool
	}{
		"environment": {func(r *tfdeploy.Request) { r.Environment = "staging" }, false},
		"tenant":      {func(r *tfdeploy.Request) { r.Tenant = "acme" }, false},
		"version":     {func(r *tfdeploy.Request) { r.Artifact.Version = "2" }, false},
		"label":       {func(r *tfdeploy.Request) { r.Targets[0].Labels["region"] = "us" }, false},
		"variable":    {func(r *tfdeploy.Request) { r.Params.Vars = map[string]string{"size": "2"} }, false},
		"empty map":   {func(r *tfdeploy.Request) { r.Params.Vars = map[string]string{} }, true},
		"pins":        {func(r *tfdeploy.Request) { r.Artifact.SHA256, r.Targets[0].Modules = "ab", "cd" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			req := fleet("eu-a", "us-a")
			schedule, err := rollout.Schedule(req, canary(t, "0s", ""))
			if err != nil {
				t.Fatal(err)
			}
			c.change(&req)
			var r trial
			if err := schedule(t.Context(), req, r.deploy); c.runs {
				r.want(t, "0s eu-a, 0s us-a")
			} else {
				wantError(t, err, tfdeploy.CodeInvalidRequest, "another request")
				r.want(t, "")
			}
		})
	}
}

func TestAScheduleSharesNoMemoryWithItsHost(t *testing.T) {
	t.Parallel()
	r := trial{outputs: map[string]string{"size": "1"}}
	vandal := rollout.GateFunc(func(_ context.Context, at rollout.Checkpoint) error {
		r.note(fmt.Sprint(at.Request.Targets[0].Labels["region"], at.Stage.Hosts(), at.Targets[0].Outputs["size"]))
		at.Request.Targets[0].Labels["region"], at.Stage.Batches[0].Hosts[0], at.Targets[0].Outputs["size"] = "x", "x", "x"
		return nil
	})
	req, cfg := fleet("eu-a"), config(t, `{"waves": [{"name": "w"}]}`)
	schedule, err := rollout.Schedule(req, cfg, rollout.WithClock(&r), rollout.WithGate(vandal), rollout.WithGate(vandal),
		rollout.WithEvents(func(e rollout.Event) { e.Stage.Batches[0].Hosts[0] = "x" }))
	if err != nil {
		t.Fatal(err)
	}
	req.Targets[0].Labels["region"], cfg.Waves[0].Bake = "x", rollout.Duration(time.Hour)
	if err := schedule(t.Context(), fleet("eu-a"), r.deploy); err != nil {
		t.Fatal(err)
	}
	r.want(t, "0s eu-a, 0s eu[eu-a]1, 0s eu[eu-a]1")
}

func TestABrokenCallbackStopsTheRollout(t *testing.T) {
	t.Parallel()
	yes := rollout.WithApprover(rollout.ApproverFunc(func(context.Context, rollout.Checkpoint) error { return nil }))
	// Each breaks only once, so that tolerating it as one red reading would show.
	for role, c := range map[string]struct {
		option func(bug func()) rollout.Option
		code   tfdeploy.Code
		log    string
	}{
		"gate": {func(bug func()) rollout.Option {
			return rollout.WithGate(rollout.GateFunc(func(context.Context, rollout.Checkpoint) error { bug(); return nil }))
		}, tfdeploy.CodeGateFailed, "0s eu-a"},
		"approver": {func(bug func()) rollout.Option {
			return rollout.WithApprover(rollout.ApproverFunc(func(context.Context, rollout.Checkpoint) error { bug(); return nil }))
		}, tfdeploy.CodeRejected, "0s eu-a"},
		"handler": {func(bug func()) rollout.Option {
			return rollout.WithEvents(func(rollout.Event) { bug() })
		}, tfdeploy.CodeGateFailed, ""},
	} {
		for _, bug := range []string{"panic", "goexit", "hang"} {
			t.Run(role+" "+bug, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
					defer cancel()
					first := true
					option := c.option(func() {
						if first {
							first = false
							map[string]func(){"panic": func() { panic("bug") }, "goexit": runtime.Goexit, "hang": func() { <-t.Context().Done() }}[bug]()
						}
					})
					var r trial
					err := r.run(ctx, canary(t, "1m", `, "approvalsBetween": ["canary"], "health": {"failuresToStop": 3}`), yes, option)
					if bug == "hang" {
						wantError(t, err, tfdeploy.CodeTimeout)
					} else {
						wantError(t, err, c.code, "no answer")
					}
					r.want(t, c.log)
				})
			})
		}
	}
}

func TestAHostsErrorIsFoundAndChangesNoVerdict(t *testing.T) {
	t.Parallel()
	own := &fs.PathError{Op: "read", Path: "alarms", Err: fs.ErrPermission}
	refuse := func(context.Context, rollout.Checkpoint) error {
		return errors.Join(own, &tfdeploy.Error{Code: tfdeploy.CodeStateLocked, Retryable: true})
	}
	cfg, approver := canary(t, "0s", `, "approvalsBetween": ["canary"]`), rollout.WithApprover(rollout.ApproverFunc(refuse))
	for code, err := range map[tfdeploy.Code]error{
		tfdeploy.CodeGateFailed: new(trial).run(t.Context(), cfg, approver, rollout.WithGate(rollout.GateFunc(refuse))),
		tfdeploy.CodeRejected:   new(trial).run(t.Context(), cfg, approver),
	} {
		wantError(t, err, code)
		found, _ := errors.AsType[*fs.PathError](err)
		verdict, _ := errors.AsType[*tfdeploy.Error](err)
		if found != own || !errors.Is(err, fs.ErrPermission) || verdict.Code != code || tfdeploy.Retryable(err) {
			t.Errorf("%s: got %#v", code, err)
		}
	}
}

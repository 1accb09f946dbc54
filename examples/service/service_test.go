package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

// A client talks to a service that runs until its test ends.
type client struct {
	t        *testing.T
	url      string
	deployer *tfdeploy.Deployer
	signal   func()
	wait     func() error
}

func start(t *testing.T, script *tfdeploytest.Script, patience time.Duration) client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, signal := context.WithCancel(t.Context())
	deployer, ended := script.Deployer(), make(chan error, 1)
	go func() { ended <- serve(ctx, listener, deployer, "https://artifacts.invalid", patience) }()
	c := client{t, "http://" + listener.Addr().String(), deployer, signal, sync.OnceValue(func() error { return <-ended })}
	t.Cleanup(func() {
		if err := c.wait(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// post returns as soon as the answer begins.
func (c client) post(path, body string) *http.Response {
	response, err := http.Post(c.url+path, "application/json", strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (c client) read(response *http.Response) (events []tfdeploy.EventKind, last line) {
	for lines := json.NewDecoder(response.Body); last.Result == nil; {
		if err := lines.Decode(&last); err != nil {
			c.t.Fatal(response.Status, err)
		} else if last.Result == nil {
			events = append(events, last.Event.Kind)
		}
	}
	return events, last
}

func (c client) plan() line {
	_, last := c.read(c.post("/tenants/acme/plans", `{"version": "2.0.1", "hosts": ["north"]}`))
	return last
}

func (c client) approve(id string) *http.Response {
	return c.post("/tenants/acme/plans/"+id+"/approval", "")
}

func newScript(t *testing.T) (*tfdeploytest.Script, tfdeploytest.Target) {
	script := tfdeploytest.New(t)
	return script, script.Target("north").Plans(tfdeploytest.Create("aws_eip.nat", nil)).Outputs(tfdeploytest.Values{"ip": "192.0.2.7"})
}

func TestOnlyTheTenantsApprovalApplies(t *testing.T) {
	script, _ := newScript(t)
	c := start(t, script, drainTime)
	planned := c.plan()
	if other := c.post("/tenants/globex/plans/"+planned.Plan+"/approval", ""); other.StatusCode != http.StatusNotFound {
		t.Errorf("another tenant's approval got %s", other.Status)
	}
	if planned.Result.Targets[0].Add != 1 || len(script.Applied()) > 0 {
		t.Fatalf("planned %+v, and applied %+v", planned.Result, script.Applied())
	}
	events, last := c.read(c.approve(planned.Plan))
	if last.Result.Outputs["ip"] != "192.0.2.7" || !slices.Contains(events, tfdeploy.EventObjectDone) {
		t.Errorf("got %+v after %v", last.Result, events)
	}
	if _, again := c.read(c.approve(planned.Plan)); again.Result.Err() == nil || len(script.Applied()) != 1 {
		t.Errorf("a second approval gave %+v", again.Result)
	}
}

func TestARefusedPlanCannotBeApproved(t *testing.T) {
	script, north := newScript(t)
	north.Plans(tfdeploytest.Delete("aws_db_instance.main", nil))
	if got := start(t, script, drainTime).plan(); got.Plan != "" || !errors.Is(got.Result.Err(), tfdeploy.CodeDestroyLimit) {
		t.Errorf("got plan %q with %v", got.Plan, got.Result.Err())
	}
}

func TestALateApprovalIsStale(t *testing.T) {
	script, north := newScript(t)
	c := start(t, script, drainTime)
	planned := c.plan()
	north.MoveState()
	if _, last := c.read(c.approve(planned.Plan)); !errors.Is(last.Result.Err(), tfdeploy.CodePlanStale) {
		t.Errorf("got %v", last.Result.Err())
	}
}

func TestBadOrdersAreRefused(t *testing.T) {
	c := start(t, tfdeploytest.New(t), drainTime)
	for _, body := range []string{`{`, `{"version": "../1", "hosts": ["north"]}`, `{"version": "1"}`} {
		if response := c.post("/tenants/acme/plans", body); response.StatusCode != http.StatusBadRequest {
			t.Errorf("%s got %s", body, response.Status)
		}
	}
}

func TestAnApplyOutlivesItsClientAndTheSignal(t *testing.T) {
	script, north := newScript(t)
	c := start(t, script, drainTime)
	held, release := north.HoldApply()
	response := c.approve(c.plan().Plan)
	<-held
	response.Body.Close()
	c.signal()
	for { // until the drain has begun
		if _, err := c.deployer.ArtifactSHA256(t.Context(), tfdeploytest.Request("north")); errors.Is(err, tfdeploy.CodeCanceled) {
			break
		}
	}
	release()
	if err := c.wait(); err != nil || len(script.Applied()) != 1 {
		t.Errorf("the service ended with %v, and had applied %v", err, script.Applied())
	}
}

func TestAnApplyThatTakesTooLongIsInterrupted(t *testing.T) {
	script, north := newScript(t)
	c := start(t, script, time.Millisecond)
	held, _ := north.HoldApply()
	response := c.approve(c.plan().Plan)
	<-held
	c.signal()
	if _, last := c.read(response); !errors.Is(last.Result.Err(), tfdeploy.CodeCanceled) {
		t.Errorf("got %v", last.Result.Err())
	}
}

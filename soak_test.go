package tfdeploy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/tfdeploytest"
)

var (
	soakSeed   = flag.Uint64("soak.seed", 1, "chooses the soak test's calls and mishaps")
	soakRounds = flag.Int("soak.rounds", 12, "how many calls each of the soak test's tenants makes")
)

var (
	soakHosts  = []string{"a", "b", "c"}
	soakTenant = regexp.MustCompile(`tenant\d\d`)
)

// The test is not parallel, since it counts the goroutines and files of the whole process.
func TestSoak(t *testing.T) {
	const tenants = 8
	script := tfdeploytest.New(t, "token")
	work := t.TempDir()
	deployer := derived(t, script.Deployer(tfdeploy.WithMaxEngines(3), tfdeploy.WithConcurrency(2)), tfdeploy.WithWorkDir(work))
	// The collector would hide a leak, by closing files and plans that nothing refers to.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(512 << 20))
	before := goleak.IgnoreCurrent()

	var running sync.WaitGroup
	for i := range uint64(tenants) {
		own := &soaker{t: t, script: script, deployer: deployer, name: fmt.Sprintf("tenant%02d", i), random: rand.New(rand.NewPCG(*soakSeed, i))}
		running.Go(own.run)
	}
	running.Wait()
	must(t, deployer.Drain(t.Context()))

	done := map[string]bool{}
	for _, apply := range script.Applied() {
		onlyAbout(t, apply.Tenant, fmt.Sprint(apply))
		for _, change := range apply.Done {
			if key := apply.Host + " " + change; done[key] {
				t.Errorf("%s was applied twice", key)
			} else {
				done[key] = true
			}
		}
	}
	t.Logf("seed %d: %d changes were applied", *soakSeed, len(done))
	goleak.VerifyNone(t, before)
	if left, err := os.ReadDir(work); err != nil || len(left) > 0 {
		t.Errorf("the work directory has %v: %v", left, err)
	}
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, filepath.Dir(work)) {
			t.Errorf("%s is still open", path)
		}
	}
}

// A soaker is one tenant, who makes one call after another.
type soaker struct {
	t        *testing.T
	script   *tfdeploytest.Script
	deployer *tfdeploy.Deployer
	name     string
	random   *rand.Rand
}

// A soakCall is what one call of a tenant's is made with.
type soakCall struct {
	cancel func()
	target tfdeploytest.Target
	// object is one that the target's plan creates.
	object string
	// onEvent strikes at one of the call's events.
	onEvent, onGuard func()
}

var soakMishaps = []func(*soakCall){
	func(*soakCall) {},
	func(c *soakCall) { c.onEvent = c.cancel },
	func(c *soakCall) { c.onEvent = func() { go c.cancel() } },
	func(c *soakCall) { c.onEvent = func() { panic("a bug") } },
	func(c *soakCall) { c.onEvent = runtime.Goexit },
	func(c *soakCall) { c.onEvent = func() { time.Sleep(100 * time.Millisecond) } },
	func(c *soakCall) { c.onEvent = func() { c.target.MoveState() } },
	func(c *soakCall) { c.onEvent = func() { c.target.Lock("7", "ada") } },
	func(c *soakCall) { c.onGuard = func() { panic("a bug") } },
	func(c *soakCall) { c.onGuard = runtime.Goexit },
	func(c *soakCall) { c.target.FailPlan("no plan for " + c.object) },
	func(c *soakCall) { c.target.FailApply(c.object, "no room") },
}

func (s *soaker) run() {
	for round := range *soakRounds {
		_ = s.call(round, soakMishaps[s.random.IntN(len(soakMishaps))])
	}
	// Whatever went before, a call without a mishap succeeds.
	if err := s.call(*soakRounds, soakMishaps[0]); err != nil {
		s.t.Errorf("%s: %v", s.name, err)
	}
}

func (s *soaker) call(round int, mishap func(*soakCall)) error {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	c := soakCall{cancel: cancel, object: fmt.Sprintf("box.%s[%d]", s.name, round), onEvent: func() {}}
	for _, host := range soakHosts {
		s.script.TenantTarget(s.name, host).Heal().Outputs(tfdeploytest.Values{"owner": s.name}).Plans(tfdeploytest.Create(c.object, nil))
	}
	c.target = s.script.TenantTarget(s.name, soakHosts[s.random.IntN(len(soakHosts))])
	mishap(&c)

	req := tfdeploytest.Request(soakHosts...)
	req.Tenant, req.Params = s.name, tfdeploy.Params{SecretVars: map[string]string{"token": "token"}, LockTimeout: new(time.Duration(0))}
	// Neither has a lock, so the race detector sees a handler that runs twice at once, or after its call.
	var events []tfdeploy.Event
	var logs bytes.Buffer
	strikeAt, appliedBefore := 1+s.random.IntN(30), s.applies()
	deployer, err := s.deployer.With(
		tfdeploy.WithSecrets(secretMap{"token": "hush-" + s.name}),
		tfdeploy.WithLogger(slog.New(slog.NewTextHandler(&logs, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		tfdeploy.WithEvents(func(e tfdeploy.Event) {
			if events = append(events, e); e.Sequence == strikeAt {
				c.onEvent()
			}
		}),
		guardedBy(func(ctx context.Context, review tfdeploy.Review) error {
			if c.onGuard != nil {
				c.onGuard()
			}
			_, err := review.Plan(ctx)
			return err
		}))
	if err != nil {
		return err
	}
	result, err := soakVerbs[s.random.IntN(len(soakVerbs))](deployer, ctx, req)

	seen, _ := json.Marshal([]any{result, events, logs.String(), fmt.Sprint(err)})
	if onlyAbout(s.t, s.name, string(seen)); bytes.Contains(seen, []byte("hush-")) {
		s.t.Errorf("a secret has leaked: %s", seen)
	}
	if (err == nil) != (len(result.Errors) == 0) || errors.Is(err, tfdeploy.CodeStateUnknown) || c.onGuard != nil && s.applies() > appliedBefore {
		s.t.Errorf("%s, round %d: got %v with %s", s.name, round, err, result.Text())
	}
	return err
}

func (s *soaker) applies() (count int) {
	for _, apply := range s.script.Applied() {
		if apply.Tenant == s.name {
			count++
		}
	}
	return count
}

var soakVerbs = []func(*tfdeploy.Deployer, context.Context, tfdeploy.Request) (*tfdeploy.Result, error){
	(*tfdeploy.Deployer).Deploy, (*tfdeploy.Deployer).Deploy, (*tfdeploy.Deployer).DryRun, (*tfdeploy.Deployer).Drift, applyThroughSeal,
	func(d *tfdeploy.Deployer, ctx context.Context, req tfdeploy.Request) (*tfdeploy.Result, error) {
		staged, _ := d.With(tfdeploy.WithSchedule(oneByOne))
		return staged.Deploy(ctx, req)
	},
}

func applyThroughSeal(d *tfdeploy.Deployer, ctx context.Context, req tfdeploy.Request) (*tfdeploy.Result, error) {
	plan, err := d.Plan(ctx, req)
	if err != nil {
		return plan.Result(), err
	}
	defer plan.Close()
	var file bytes.Buffer
	key, _ := tfdeploy.GenerateKey()
	digest, err := plan.Seal(&file, key)
	if err != nil {
		return plan.Result(), err
	}
	opened, err := d.Open(ctx, req, &file, key, digest)
	if err != nil {
		return opened.Result(), err
	}
	defer opened.Close()
	return d.Apply(ctx, opened)
}

func onlyAbout(t *testing.T, tenant, text string) {
	for _, named := range soakTenant.FindAllString(text, -1) {
		if named != tenant {
			t.Errorf("%s has data of %s: %s", tenant, named, text)
			return
		}
	}
}

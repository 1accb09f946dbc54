package tfdeploytest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"sync"

	"github.com/manent-deployer/tfdeploy/internal/tf/script"
)

// A Target is the script of one host. At first its plan does nothing. Its methods
// return it, so that they chain. A failure lasts until [Target.Heal].
type Target struct {
	script *Script
	key    script.Key
}

// Target returns the script of a host, for every tenant that has none of its own.
func (s *Script) Target(host string) Target { return s.TenantTarget("", host) }

// TenantTarget returns the script of a host for one tenant.
func (s *Script) TenantTarget(tenant, host string) Target {
	return Target{s, script.Key{Tenant: tenant, Host: host}}.edit(func(*script.Target) {})
}

// Plans sets what the plan does, as a new version of a module would. The changes
// are applied in this order. Each is planned until it has been applied, so a second
// deploy is unchanged. An object that is updated, replaced or deleted is taken to exist.
func (t Target) Plans(changes ...Change) Target {
	t.script.t.Helper()
	var planned []script.Change
	for _, c := range changes {
		t.must(script.CheckAddress(c.address))
		planned = append(planned, script.Change{ID: rand.Text(), Address: c.address, Action: c.action, Before: t.encode(c.before), After: t.encode(c.after)})
	}
	return t.edit(func(own *script.Target) { own.Changes = planned })
}

// Outputs sets the outputs that an apply leaves.
func (t Target) Outputs(values Values) Target {
	t.script.t.Helper()
	outputs := map[string]script.Output{}
	for name, value := range values {
		marked, sensitive := value.(Sensitive)
		if sensitive {
			value = marked.Value
		}
		outputs[name] = script.Output{Value: t.encode(value), Sensitive: sensitive}
	}
	return t.edit(func(own *script.Target) { own.Outputs = outputs })
}

// MoveState writes the state as another run would, so that earlier plans with changes are stale.
func (t Target) MoveState() Target { return t.edit(func(own *script.Target) { own.Writes++ }) }

// FailPlan makes the plan fail with this error of the engine's.
func (t Target) FailPlan(message string) Target {
	return t.edit(func(own *script.Target) { own.PlanError = cmp.Or(message, "the plan fails") })
}

// Outage keeps so many plans from reaching the backend, which is a transient
// failure. One call makes three tries, over a few seconds.
func (t Target) Outage(tries int) Target {
	return t.edit(func(own *script.Target) { own.Outages = tries })
}

// FailApply makes the apply fail at an object, with this error of its provider's.
// The changes before it are made, and those after it are not started.
func (t Target) FailApply(address, message string) Target {
	return t.edit(func(own *script.Target) { own.FailsAt, own.ApplyError = address, cmp.Or(message, "the apply fails") })
}

// Lock locks the state as another run would. A call waits for its lock_timeout, so make that short.
func (t Target) Lock(id, who string) Target {
	return t.edit(func(own *script.Target) { own.Lock = &script.Lock{ID: id, Who: who} })
}

// RefuseState makes the backend refuse the state that an apply leaves.
func (t Target) RefuseState() Target {
	return t.edit(func(own *script.Target) { own.RefusesState = true })
}

// HoldApply keeps applies amid their first object, until release is called or their
// call is canceled. The channel is closed when one has got there.
func (t Target) HoldApply() (held <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	t.edit(func(own *script.Target) {
		own.Hold = &script.Hold{Reached: sync.OnceFunc(func() { close(reached) }), Released: released}
	})
	return reached, sync.OnceFunc(func() { close(released) })
}

// Heal ends all failures, and lets go of the lock. An apply that is held stays so.
func (t Target) Heal() Target {
	return t.edit(func(own *script.Target) { own.Faults = script.Faults{} })
}

func (t Target) edit(change func(*script.Target)) Target {
	t.script.engine.Edit(t.key, change)
	return t
}

func (t Target) encode(value any) json.RawMessage {
	t.script.t.Helper()
	text, err := json.Marshal(value)
	t.must(err)
	return text
}

func (t Target) must(err error) {
	if t.script.t.Helper(); err != nil {
		t.script.t.Fatalf("tfdeploytest: target %q: %v", t.key.Host, err)
	}
}

// Package script plays an engine in this process: it takes the commands of
// package tf, and prints what a real engine would.
package script

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
)

// A Name identifies a state.
type Name struct{ Tenant, Application, Environment, Artifact, Host, Workspace string }

// A Key says which states a [Target] is for. Without a tenant it is for all that have no target of their own.
type Key struct{ Tenant, Host string }

// The actions of a [Change].
const (
	Create  = "create"
	Update  = "update"
	Replace = "replace"
	Delete  = "delete"
	Keep    = "no-op"
)

// A Change is planned for a state until it has been applied to it.
type Change struct {
	// ID tells it from an equal change that was scripted earlier.
	ID              string
	Address, Action string
	Before, After   json.RawMessage
}

// An Output is one as a state has it.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// A Target is what the engine does for a host. Its fields are replaced, and never edited in place.
type Target struct {
	Changes []Change
	Outputs map[string]Output
	// Writes counts the times that someone else has written its states.
	Writes uint64
	Faults
}

// Faults are the ways in which a target goes wrong.
type Faults struct {
	PlanError string
	// Outages is how many more plans cannot reach the backend.
	Outages int
	// The apply fails with ApplyError at the address FailsAt.
	FailsAt, ApplyError string
	Lock                *Lock
	RefusesState        bool
	Hold                *Hold
}

// A Lock is held on a state.
type Lock struct{ ID, Who string }

// A Hold keeps applies amid their first object.
type Hold struct {
	Reached  func()
	Released <-chan struct{}
}

// An Apply is one that has changed objects.
type Apply struct {
	Name
	Done []Change
	// Vars are those of the plan, and Env is the apply's own.
	Vars, Env map[string]string
}

// An Engine has scripts and states. It is safe for concurrent use.
type Engine struct {
	complain func(error)

	mu       sync.Mutex
	targets  map[Key]*Target
	states   map[Name]state
	applying map[Name]bool
	applies  []Apply
}

// New returns an engine that complains of each command that it cannot play, since some callers ignore a failure.
func New(complain func(error)) *Engine {
	return &Engine{complain: complain, targets: map[Key]*Target{}, states: map[Name]state{}, applying: map[Name]bool{}}
}

// Edit changes a target, which it adds if need be.
func (e *Engine) Edit(key Key, edit func(*Target)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.targets[key] == nil {
		e.targets[key] = new(Target)
	}
	edit(e.targets[key])
}

// Outputs says of each output of any target whether it is sensitive.
func (e *Engine) Outputs() map[string]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	sensitive := map[string]bool{}
	for _, target := range e.targets {
		for name, output := range target.Outputs {
			sensitive[name] = sensitive[name] || output.Sensitive
		}
	}
	return sensitive
}

// Applies lists those that have ended, in that order.
func (e *Engine) Applies() []Apply {
	e.mu.Lock()
	defer e.mu.Unlock()
	applies := slices.Clone(e.applies)
	for i, a := range applies {
		applies[i].Vars, applies[i].Env = maps.Clone(a.Vars), maps.Clone(a.Env)
	}
	return applies
}

// target is nil if none is scripted. The caller holds mu.
func (e *Engine) target(name Name) *Target {
	if own, ok := e.targets[Key{name.Tenant, name.Host}]; ok {
		return own
	}
	return e.targets[Key{Host: name.Host}]
}

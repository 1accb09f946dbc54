package tfdeploy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/provider"
)

const (
	// backendFile, in the data directory, is all that init leaves of a backend.
	backendFile = "terraform.tfstate"
	// scratchState, in the data directory, stands in for a state that must not be touched.
	scratchState = "scratch.tfstate"
)

// A connection is the outcome of one init, which all targets with the same backend share.
type connection struct {
	mu         sync.Mutex
	err        error
	config     backend.Config
	file       []byte
	workspaces []string // nil until they are listed
}

// connections are a call's, with the states that its targets have claimed.
type connections struct {
	mu     sync.Mutex
	byKey  map[[sha256.Size]byte]*connection
	owners map[string]string
}

func (cs *connections) get(key string) *connection {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.byKey == nil {
		cs.byKey = map[[sha256.Size]byte]*connection{}
	}
	sum := sha256.Sum256([]byte(key))
	if cs.byKey[sum] == nil {
		cs.byKey[sum] = new(connection)
	}
	return cs.byKey[sum]
}

// claim catches two targets on one state whose parameters differ only in how they reach it.
func (cs *connections) claim(stateID, host string) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.owners == nil {
		cs.owners = map[string]string{}
	}
	var wrong mistakes
	wrong.checkOwnState(cs.owners, stateID, host)
	return wrong.err()
}

// open makes the sandbox, connects it to the target's backend and identifies the state.
func (r *run) open(ctx context.Context) (err error) {
	if r.result.Status != StatusPlanned && r.phase != PhasePlan { // A second try is no new phase.
		r.enter(ctx, PhaseInit)
	}
	if err := r.checkOut(); err != nil {
		return err
	}
	if r.call.usage.DynamicCalls && r.result.Status != StatusPlanned {
		if err := r.fetchModules(ctx); err != nil {
			return err
		}
	}
	if r.connection, err = r.connect(ctx, r.backend); err != nil {
		return err
	}
	config := r.connection.config
	if advice := config.LockAdvice(r.env); advice != "" {
		r.warn(WarningNoLocking, fmt.Sprintf("the %s backend takes no lock, so two runs at once can damage the state; %s", config.Type, advice))
	}
	if config.NeverUnlocks(r.env) && r.call.purpose != toWatch {
		return newError(CodeInvalidRequest, "the http backend has a lock_address but no unlock_address, so the state would stay locked; set backend.unlock_address")
	}
	r.stateID = config.Identity(r.env, r.params.Workspace)
	return r.call.backends.claim(r.stateID, r.host)
}

// connect sets the sandbox up for a backend, running init only for the first target that uses it.
func (r *run) connect(ctx context.Context, config backend.Config) (*connection, error) {
	key := fmt.Sprintf("%q %q", config, r.env)
	if r.call.artifact.module.DynamicBackend && config.Type == "" {
		key += fmt.Sprintf("%q %q", r.params.Vars, r.secretVars)
	}
	conn, path := r.call.backends.get(key), r.box().path(dataDir, backendFile)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.file == nil && conn.err == nil {
		conn.err = r.initBackend(ctx, conn, config)
	}
	if conn.err != nil {
		return nil, conn.err
	}
	return conn, errors.Join(os.WriteFile(path, conn.file, 0o600), r.borrowProviders())
}

func (r *run) initBackend(ctx context.Context, conn *connection, config backend.Config) error {
	settings, err := module.BackendSettings(config.Settings, backend.IsText)
	if err != nil {
		return err
	}
	path := r.box().path(dataDir, backendFile)
	if err := errors.Join(os.RemoveAll(path), os.WriteFile(r.box().path(backendSettings), settings, 0o600)); err != nil {
		return err
	}
	if err := r.init(ctx, "-backend-config="+r.relative(backendSettings)); err != nil {
		return err
	}
	if conn.config, conn.file, err = backend.Initialized(path); err != nil {
		return err
	}
	r.call.hideCredentials(conn.config.Settings)
	// This is the engine's own word on what inspectModule has worked out.
	if want := config.Type; conn.config.Type != want && (want != "" || conn.config.Type != r.call.artifact.module.Backend) {
		return r.call.invalidArtifact("its module ends up with the unexpected backend %q; check its override files", conn.config.Type)
	}
	return nil
}

// init runs that command for the backend's sake, telling it to skip the providers that are verified already.
func (r *run) init(ctx context.Context, args ...string) error {
	set := &r.call.providers
	if !set.pinned {
		set.choosing.Lock()
		defer set.choosing.Unlock()
	}
	args = append([]string{"init", "-json", "-input=false", "-get=false"}, args...)
	for skip := set.addresses(); ; {
		if err := os.RemoveAll(filepath.Join(r.moduleDir(), module.LockFile)); err != nil {
			return err
		}
		outcome, err := r.execute(ctx, engine.Command{Args: args, Env: []string{"TF_REATTACH_PROVIDERS=" + provider.Skip(skip)}})
		switch {
		case err == nil && !set.pinned:
			return r.adoptProviders(ctx)
		case err == nil || outcome == nil || !set.pinned:
			return err
		}
		// The default workspace may need a provider that this target does not. Its plan will tell.
		missing := outcome.MissingProvider()
		if missing == "" || slices.Contains(skip, missing) {
			return err
		}
		skip = append(skip, missing)
	}
}

// selectWorkspace makes later commands use the target's workspace, which only a
// call that applies may create. It reports whether the state exists to be used.
func (r *run) selectWorkspace(ctx context.Context, create bool) (exists bool, err error) {
	conn, name := r.connection, r.params.Workspace
	if name == defaultWorkspace {
		if conn.config.Type != "local" || create {
			return true, nil
		}
		_, err := os.Stat(conn.config.Settings["path"])
		return !errors.Is(err, os.ErrNotExist), nil
	} else if conn.config.Type == "http" {
		return false, newError(CodeInvalidRequest, "the http backend has no workspaces; leave workspace out, and put {host} in backend.address")
	}
	// One at a time: backends such as pg have a single lock for creating any workspace.
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.workspaces == nil {
		if conn.workspaces, err = r.listWorkspaces(ctx); err != nil {
			return false, err
		}
	}
	if !slices.Contains(conn.workspaces, name) {
		if !create {
			return false, nil // Merely naming it to the engine would create it.
		}
		if err := r.createWorkspace(ctx); err != nil {
			return false, err
		}
		conn.workspaces = append(conn.workspaces, name)
	}
	r.selected = name
	return true, nil
}

func (r *run) listWorkspaces(ctx context.Context) ([]string, error) {
	text, err := r.ask(ctx, "workspace", "list", "-no-color")
	if err != nil {
		return nil, err
	}
	names := []string{}
	for line := range strings.Lines(string(text)) {
		names = append(names, strings.Trim(line, "* \n"))
	}
	return names, nil
}

func (r *run) createWorkspace(ctx context.Context) error {
	outcome, err := r.execute(ctx, engine.Command{Args: []string{"workspace", "new", "-no-color", r.params.Workspace}, Grace: r.call.grace})
	if outcome != nil && outcome.WorkspaceExists() {
		return nil // Another process was faster.
	}
	return err
}

// useScratchState points the sandbox at a state of its own. A plan made so
// shows what a first deploy would do, and must never be applied.
func (r *run) useScratchState(ctx context.Context, workspace string) error {
	scratch := backend.Config{Type: "local", Settings: map[string]string{
		"path": filepath.Join(r.relative(dataDir), scratchState), "workspace_dir": filepath.Join(r.relative(dataDir), "scratch"),
	}}
	if err := module.OverrideBackend(r.moduleDir(), scratch.Type); err != nil {
		return err
	}
	if _, err := r.connect(ctx, scratch); err != nil {
		return err
	}
	if workspace != defaultWorkspace {
		r.selected = workspace
	}
	return nil
}

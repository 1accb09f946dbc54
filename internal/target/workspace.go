package target

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// scratchState, in the data directory, stands in for a state that must not be touched.
const scratchState = "scratch.tfstate"

// findState makes later commands use the target's state, if they can without creating anything.
func (s *Session) findState(ctx context.Context) (exists bool, err error) {
	switch name := s.target.Workspace; {
	case name == spec.DefaultWorkspace && s.backend.Type == "local":
		_, err := os.Stat(s.backend.Settings["path"])
		return !errors.Is(err, os.ErrNotExist), nil
	case name == spec.DefaultWorkspace:
		return true, nil
	case s.backend.Type == "http":
		return false, fault.New(fault.InvalidRequest, "the http backend has no workspaces; leave workspace out, and put {host} in backend.address")
	}
	names, err := s.backend.list(ctx, s.CLI)
	if !slices.Contains(names, s.target.Workspace) {
		return false, err // Merely naming it to the engine would create it.
	}
	s.selectWorkspace()
	return true, nil
}

// createState is for a state that findState has not found.
func (s *Session) createState(ctx context.Context) error {
	if name := s.target.Workspace; name != spec.DefaultWorkspace {
		if err := s.backend.create(ctx, s.CLI, name); err != nil {
			return err
		}
	}
	s.selectWorkspace()
	return nil
}

// pullIfAny takes a state that does not exist for an empty one.
func (s *Session) pullIfAny(ctx context.Context) (tf.Pulled, error) {
	if exists, err := s.findState(ctx); !exists {
		return tf.Pulled{State: new(state.State)}, err
	}
	return s.CLI.Pull(ctx)
}

func (s *Session) selectWorkspace() {
	if s.target.Workspace != spec.DefaultWorkspace {
		s.CLI = s.CLI.InWorkspace(s.target.Workspace)
	}
}

// makePrivate comes before a local state is written, since the engine makes what it creates readable by all.
func makePrivate(dirs []string) error {
	for _, dir := range dirs {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
			return err
		}
	}
	return nil
}

// useScratchState points the sandbox at a state of its own. A plan made so
// shows what a first deploy would do, and must never be applied.
func (s *Session) useScratchState(ctx context.Context) error {
	scratch := backend.Config{Type: "local", Settings: map[string]string{
		"path": filepath.Join(s.Box.Relative(sandbox.Data), scratchState), "workspace_dir": s.Box.Relative(sandbox.Data, "scratch"),
	}}
	err := module.OverrideBackend(s.Box.ModuleDir(), scratch.Type)
	if err == nil {
		s.backend, err = s.useBackend(ctx, scratch)
	}
	if err != nil {
		return err
	}
	return s.lend(s.fleet.Bundle.Providers.Held())
}

// list returns the workspaces as they were when they were first asked for.
func (c *connection) list(ctx context.Context, cli tf.CLI) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.workspaces == nil {
		names, err := cli.Workspaces(ctx)
		if err != nil {
			return nil, err
		}
		c.workspaces = names
	}
	return slices.Clone(c.workspaces), nil
}

func (c *connection) create(ctx context.Context, cli tf.CLI, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := cli.CreateWorkspace(ctx, name)
	if err == nil && c.workspaces != nil {
		c.workspaces = append(c.workspaces, name)
	}
	return err
}

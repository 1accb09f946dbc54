package target

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// scratchState, in the data directory, stands in for a state that must not be touched.
const scratchState = "scratch.tfstate"

// A workspace finds or makes the state that a session is for.
type workspace struct{ *Session }

func (s *Session) workspace() workspace { return workspace{s} }

// find makes later commands use the target's state, if they can without creating anything.
func (s workspace) find(ctx context.Context) (exists bool, err error) {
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
	s.use()
	return true, nil
}

// create is for a state that find has not found.
func (s workspace) create(ctx context.Context) error {
	if name := s.target.Workspace; name != spec.DefaultWorkspace {
		if err := s.backend.create(ctx, s.CLI, name); err != nil {
			return err
		}
	}
	s.use()
	return nil
}

// pull takes a state that does not exist for an empty one.
func (s workspace) pull(ctx context.Context) (tf.Pulled, error) {
	if exists, err := s.find(ctx); !exists {
		return tf.Pulled{State: new(state.State)}, err
	}
	return s.CLI.Pull(ctx)
}

func (s workspace) use() {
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

// useScratch points the sandbox at a state of its own. A plan made so
// shows what a first deploy would do, and must never be applied.
func (s workspace) useScratch(ctx context.Context) error {
	scratch := backend.Config{Type: "local", Settings: map[string]string{
		"path": filepath.Join(s.Box.Relative(sandbox.Data), scratchState), "workspace_dir": s.Box.Relative(sandbox.Data, "scratch"),
	}}
	err := module.OverrideBackend(s.Box.ModuleDir(), scratch.Type)
	if err == nil {
		s.backend, err = connector(s).useBackend(ctx, scratch)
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

func (s workspace) existingOrScratch(ctx context.Context) error {
	if exists, err := s.find(ctx); err != nil {
		return err
	} else if exists {
		return s.chooseProviders(ctx)
	}
	err := s.useScratch(ctx)
	s.use()
	return err
}

func (s workspace) existingOrNew(ctx context.Context) error {
	exists, err := s.find(ctx)
	if err == nil && !exists {
		// Before the workspace is created, or a second try would take it for one that was emptied.
		err = s.ownership().checkRemembered(&state.State{})
	}
	if err == nil {
		err = makePrivate(s.access.PrivateDirs)
	}
	if err == nil && !exists {
		err = s.create(ctx)
	}
	if err != nil {
		return err
	}
	return s.chooseProviders(ctx)
}

// chooseProviders is for a module without a lock file, where only init knows what a workspace's state needs.
func (s workspace) chooseProviders(ctx context.Context) error {
	providers := s.fleet.Bundle.Providers
	if providers.Pinned() || !s.isNamed() {
		return nil
	}
	if err := providers.Init(ctx, s.Copy, ""); err != nil {
		return err
	}
	return s.lend(providers.Held())
}

func (s workspace) isNamed() bool { return s.target.Workspace != spec.DefaultWorkspace }

// replace pushes a state in the place of the one that was checked. With the next
// serial and no later one, the engine refuses the push after anyone else's write.
func (s workspace) replace(ctx context.Context, checked, with tf.Pulled) error {
	exists, err := s.find(ctx)
	if err == nil && !exists {
		err = errors.Join(makePrivate(s.access.PrivateDirs), s.create(ctx))
	}
	if err != nil {
		return err
	}
	next := state.Mark{Lineage: cmp.Or(with.Lineage, checked.Lineage), Serial: checked.Serial + 1}
	text, err := state.WithMark(with.Text, next)
	path := s.Box.Path(recovery.StateFile)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err == nil {
		err = s.CLI.Push(ctx, path)
	}
	if err == nil {
		s.fleet.remember(ctx, s.access, s.ID, next, with.Managed > 0)
	}
	return err
}

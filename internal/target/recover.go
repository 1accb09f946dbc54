package target

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/sandbox"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// A Recovery is what was done to unblock a state.
type Recovery struct {
	Pushed, Discarded bool
	// Kept has copies of the states that were pushed, replaced or discarded.
	Kept string
}

// A repair holds a state's entry in the recovery directory.
type repair struct {
	*Session
	entry *recovery.Entry
}

// Recover pushes the state that the backend refused. The recovery is nil if nothing was done.
func (f *Fleet) Recover(ctx context.Context, with access.Access) (*Recovery, error) {
	return f.repair(ctx, with, repair.push)
}

// Discard unblocks a state, and writes nothing to it.
func (f *Fleet) Discard(ctx context.Context, with access.Access) (*Recovery, error) {
	return f.repair(ctx, with, repair.discard)
}

func (f *Fleet) repair(ctx context.Context, with access.Access, how func(repair, context.Context) (*Recovery, error)) (*Recovery, error) {
	progress.Enter(ctx, progress.Init)
	s, err := f.openToRepair(ctx, with)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	entry, err := s.blocks().hold(ctx)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return how(repair{s, entry}, ctx)
}

// openToRepair runs no init on a local state that was cut short, which not even that can read.
func (f *Fleet) openToRepair(ctx context.Context, with access.Access) (*Session, error) {
	if cutLocalState(with) == "" {
		return f.Open(ctx, with)
	}
	return f.open(ctx, with, &tf.Budget{Limit: with.Target.Timeout}, func(s *Session) error {
		s.backend = &connection{Config: with.Backend}
		s.ID, s.FormerID = with.Backend.ID(s.CLI.Program.IsTofu(), with.Env, s.target.Workspace), with.Backend.FormerID(with.Env, s.target.Workspace)
		return nil
	})
}

// cutLocalState returns the path of what a full disk leaves, since the engines write that file in place.
func cutLocalState(with access.Access) string {
	path := with.Backend.Settings["path"]
	if workspace := with.Target.Workspace; workspace != spec.DefaultWorkspace {
		path = filepath.Join(with.Backend.Settings["workspace_dir"], workspace, "terraform.tfstate")
	}
	if with.Backend.Type != "local" {
		return ""
	} else if data, err := os.ReadFile(path); err != nil || json.Valid(data) {
		return ""
	}
	return path
}

func (r repair) nothingToDo() *fault.Error {
	return fault.New(fault.InvalidRequest, "there is nothing to recover for this state in %s; "+
		"recover where the apply failed, with the same backend settings", r.fleet.Bundle.Site.Recovery)
}

func (r repair) discard(ctx context.Context) (*Recovery, error) {
	if _, err := r.workspace().find(ctx); err != nil {
		return nil, err
	}
	marked, err := r.marks().discard(ctx)
	if err != nil {
		return nil, err
	}
	progress.Enter(ctx, progress.Recover)
	if !r.entry.Record.Blocks() && marked {
		return &Recovery{Discarded: true}, nil
	} else if !r.entry.Record.Blocks() {
		return nil, r.nothingToDo()
	}
	archive, err := r.entry.NewArchive(nil)
	if err != nil {
		return nil, err
	}
	return &Recovery{Discarded: true, Kept: archive}, r.unblock(ctx, archive)
}

func (r repair) unblock(ctx context.Context, archive string) error {
	if err := r.entry.Retire(archive); err != nil {
		return err
	}
	r.marks().clear(ctx)
	return nil
}

func (r repair) push(ctx context.Context) (*Recovery, error) {
	record := r.entry.Record
	if !record.Blocks() {
		return nil, r.nothingToDo()
	} else if !record.Unsaved {
		return nil, blocked(record, r.entry.Dir)
	}
	write := r.pushToBackend
	if cutLocalState(r.access) != "" {
		write = r.replaceCutFile
	}
	archive, err := write(ctx)
	if err != nil {
		return nil, err
	}
	done := &Recovery{Pushed: true, Kept: archive}
	if record.Unknown == "" {
		return done, r.unblock(ctx, archive)
	}
	record.Unsaved = false
	return done, errors.Join(r.entry.Save(), os.Rename(r.entry.StatePath(), filepath.Join(archive, recovery.StateFile)), blocked(record, r.entry.Dir))
}

// pushToBackend returns where the state that it has replaced is kept.
func (r repair) pushToBackend(ctx context.Context) (archive string, err error) {
	progress.Enter(ctx, progress.Recover)
	unsaved, err := r.readUnsaved(ctx)
	if err != nil {
		return "", stillKept(err)
	}
	current, err := r.workspace().pull(ctx)
	if err != nil {
		return "", stillKept(err)
	}
	if !r.entry.Record.Unmoved(current.State, unsaved.State) {
		return "", fault.New(fault.StateUnsaved, "the backend's state has changed since the failed apply began, and pushing would erase that change; nothing was written").
			Advise("compare it with " + r.entry.StatePath() + ", import what it lacks, and then recover with discard")
	}
	if archive, err = r.entry.NewArchive(current.Text); err != nil {
		return "", err
	}
	if err := r.workspace().replace(ctx, current, unsaved); err != nil {
		return "", errors.Join(stillKept(err), tree.Remove(archive))
	}
	return archive, nil
}

func stillKept(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		e.Advise("the saved state is still kept, so recover again when the cause is fixed")
	}
	return err
}

func (r repair) replaceCutFile(ctx context.Context) (archive string, err error) {
	progress.Enter(ctx, progress.Recover)
	path := cutLocalState(r.access)
	unsaved, err := os.ReadFile(r.entry.StatePath())
	if err != nil {
		return "", err
	}
	cut, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if archive, err = r.entry.NewArchive(cut); err != nil {
		return "", err
	}
	if err := tree.WriteFile(path, unsaved); err != nil {
		return "", errors.Join(err, tree.Remove(archive))
	}
	return archive, nil
}

// readUnsaved returns the saved state in its plain form, which is all that a push takes.
func (r repair) readUnsaved(ctx context.Context) (tf.Pulled, error) {
	text, err := os.ReadFile(r.entry.StatePath())
	if err != nil {
		return tf.Pulled{}, err
	}
	unsaved, err := state.ReadFile(r.entry.StatePath())
	if !errors.Is(err, state.ErrEncrypted) {
		return tf.Pulled{State: unsaved, Text: text}, err
	}
	// Only OpenTofu can decrypt it, so it becomes the local state of a second sandbox.
	reader, err := r.fleet.Open(ctx, r.access)
	if err != nil {
		return tf.Pulled{}, err
	}
	defer reader.Close()
	if err := errors.Join(reader.workspace().useScratch(ctx), os.WriteFile(reader.Box.Path(sandbox.Data, scratchState), text, 0o600)); err != nil {
		return tf.Pulled{}, err
	}
	return reader.CLI.Pull(ctx)
}

package tfdeploy

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// RecoverOptions adjust [Deployer.Recover].
type RecoverOptions struct {
	// Discard unblocks the state without writing to the backend. It is for an
	// operator who has looked at the real objects, and imported or deleted
	// those that the backend does not know. By default the saved state is pushed.
	Discard bool
}

// A Recovery says what [Deployer.Recover] did.
type Recovery struct {
	Pushed    bool `json:"pushed,omitempty"`
	Discarded bool `json:"discarded,omitempty"`
	// Kept is a private directory with copies of the states that were pushed,
	// replaced or discarded. They hold secrets, and nothing deletes them.
	Kept string `json:"kept"`
}

// Recover unblocks a target after [CodeStateUnsaved] or [CodeStateUnknown], on the
// machine where that happened. It refuses to push a saved state if the backend's
// has changed since the failed apply. The recovery is nil if nothing was done.
func (d *Deployer) Recover(ctx context.Context, req Request, host string, options RecoverOptions) (*Recovery, error) {
	c := d.newCall(req, toApply)
	defer c.close()
	var done *Recovery
	_, err := c.do(ctx, "recover", c.validate, c.only(host), c.prepare, func(ctx context.Context) error {
		return c.each(ctx, c.runs, func(r *run, ctx context.Context) (err error) {
			done, err = r.recover(ctx, options)
			return err
		})
	})
	return done, err
}

func (r *run) recover(ctx context.Context, options RecoverOptions) (*Recovery, error) {
	push := r.push
	if r.localStateIsCut() { // Not even init can read it.
		r.stateID, push = r.backend.Identity(r.env, r.params.Workspace), r.replaceLocalState
	} else if err := r.open(ctx); err != nil {
		return nil, err
	}
	entry, err := r.holdJournal(ctx)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	switch record := entry.Record; {
	case !record.Blocks():
		return nil, newError(CodeInvalidRequest, "there is nothing to recover for this state in %s; "+
			"recover where the apply failed, with the same backend settings", r.call.recoveryDir)
	case options.Discard:
		r.enter(ctx, PhaseRecover)
		shelf, err := entry.Shelf(nil)
		if err != nil {
			return nil, err
		}
		return &Recovery{Discarded: true, Kept: shelf}, entry.Retire(shelf)
	case !record.Unsaved:
		return nil, r.blocked(record)
	}

	shelf, err := push(ctx, entry)
	if err != nil {
		return nil, err
	}
	done := &Recovery{Pushed: true, Kept: shelf}
	if entry.Record.Unknown == "" {
		return done, entry.Retire(shelf)
	}
	entry.Record.Unsaved = false
	return done, errors.Join(entry.Save(), os.Rename(entry.StatePath(), filepath.Join(shelf, recovery.StateFile)), r.blocked(entry.Record))
}

// push writes an unsaved state to the backend, and returns where the one that it replaced is kept.
func (r *run) push(ctx context.Context, entry *recovery.Entry) (shelf string, err error) {
	if _, err := r.selectWorkspace(ctx, true); err != nil {
		return "", err
	}
	r.enter(ctx, PhaseRecover)
	unsaved, path, err := r.readUnsaved(ctx, entry.StatePath())
	if err != nil {
		return "", err
	}
	current, replaced, err := r.pullState(ctx)
	if err != nil {
		return "", err
	}
	if !entry.Record.Unmoved(current, unsaved) {
		return "", newError(CodeStateUnsaved, "the backend's state has changed since the failed apply began, and pushing would erase that change; nothing was written\n"+
			"compare it with %s, import what it lacks, and then run `recover` with discard", entry.StatePath())
	}
	if shelf, err = entry.Shelf(replaced); err != nil {
		return "", err
	}
	// No waiting for the lock, and no retry: whoever writes meanwhile would be overwritten.
	outcome, err := r.attempt(ctx, engine.Command{Args: []string{"state", "push", "-no-color", "-lock-timeout=0s", path}, Grace: r.call.grace})
	if err == nil && outcome.ExitCode != 0 {
		err = r.failure(ctx, outcome)
	}
	if err != nil {
		return "", errors.Join(err, tree.Remove(shelf))
	}
	return shelf, nil
}

// localState is the state's file, for a local backend.
func (r *run) localState() string {
	if r.params.Workspace == defaultWorkspace {
		return r.backend.Settings["path"]
	}
	return filepath.Join(r.backend.Settings["workspace_dir"], r.params.Workspace, "terraform.tfstate")
}

// localStateIsCut finds what a full disk leaves, since the engines write that file in place.
func (r *run) localStateIsCut() bool {
	if r.backend.Type != "local" {
		return false
	}
	data, err := os.ReadFile(r.localState())
	return err == nil && !json.Valid(data)
}

// replaceLocalState is push for a file that was cut short.
func (r *run) replaceLocalState(ctx context.Context, entry *recovery.Entry) (shelf string, err error) {
	r.enter(ctx, PhaseRecover)
	unsaved, err := os.ReadFile(entry.StatePath())
	if err != nil {
		return "", err
	}
	cut, err := os.ReadFile(r.localState())
	if err != nil {
		return "", err
	}
	if shelf, err = entry.Shelf(cut); err != nil {
		return "", err
	}
	if err := tree.WriteFile(r.localState(), unsaved); err != nil {
		return "", errors.Join(err, tree.Remove(shelf))
	}
	return shelf, nil
}

// readUnsaved reads a saved state, and returns the path of its plain form, which is all that push takes.
func (r *run) readUnsaved(ctx context.Context, path string) (*state.State, string, error) {
	unsaved, err := state.ReadFile(path)
	if !errors.Is(err, state.ErrEncrypted) {
		return unsaved, path, err
	}
	reader := r.helper("decrypt")
	defer reader.cleanUp()
	unsaved, plain, err := reader.decrypt(ctx, path)
	if err != nil {
		return nil, "", err
	}
	path = r.box().path(recovery.StateFile)
	return unsaved, path, os.WriteFile(path, plain, 0o600)
}

// decrypt has OpenTofu read an encrypted state file.
func (r *run) decrypt(ctx context.Context, path string) (*state.State, []byte, error) {
	encrypted, err := os.ReadFile(path)
	if err == nil {
		err = r.checkOut()
	}
	if err == nil && r.call.usage.DynamicCalls {
		err = r.fetchModules(ctx)
	}
	if err == nil {
		err = r.useScratchState(ctx, defaultWorkspace)
	}
	if err == nil {
		err = os.WriteFile(r.box().path(dataDir, scratchState), encrypted, 0o600)
	}
	if err != nil {
		return nil, nil, err
	}
	return r.pullState(ctx)
}

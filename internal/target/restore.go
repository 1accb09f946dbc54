package target

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/guard"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/snapshot"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// saveSnapshot comes before an apply, if the host keeps snapshots.
func (s applier) saveSnapshot(ctx context.Context) error {
	if s.fleet.Snapshots == nil {
		return nil
	}
	current, err := s.CLI.Pull(ctx)
	if err != nil {
		return err
	}
	id, err := keepSnapshot(ctx, s.Session, current)
	if id != "" {
		s.fleet.Snapshots.Prune(s.ID, id)
	}
	return err
}

// keepSnapshot returns the new snapshot's ID, or "" for a state that has nothing to keep.
func keepSnapshot(ctx context.Context, s *Session, current tf.Pulled) (id string, _ error) {
	if current.IsNew() {
		return "", nil
	}
	saved, err := s.fleet.Snapshots.Save(snapshot.Header{StateID: s.ID, Serial: current.Serial, Version: s.target.Version}, current.Text)
	if err != nil {
		_, phase := progress.Where(ctx)
		e := fault.Because(phase.Failure(), err, "nothing was applied, because the state's snapshot could not be saved")
		e.Retryable = fault.IsTransient(err)
		return "", e
	}
	return saved.ID, nil
}

// Snapshots lists the state's, newest first.
func (s *Session) Snapshots(ctx context.Context) ([]snapshot.Header, error) {
	headers, failures, err := s.fleet.Snapshots.List(s.ID)
	if len(headers) == 0 && len(failures) > 0 {
		return nil, fault.New(fault.InvalidRequest, "none of this state's snapshots can be read; %v", failures[0])
	}
	for _, failure := range failures {
		progress.Warn(ctx, progress.LeftOut, "the list lacks %v", failure)
	}
	return headers, err
}

// Restored is what a restore did.
type Restored struct {
	// Saved is the snapshot of the state that was replaced, if there was one.
	Saved string
	// Forgotten are the objects that the state knew, and knows no longer.
	Forgotten []string
}

// Restore puts a snapshot back. If the state would forget objects, confirm must agree.
func (s *Session) Restore(ctx context.Context, id string, confirm func(forgotten []string) error) (Restored, error) {
	old, err := loadSnapshot(s.fleet.Snapshots, s.ID, id)
	if err != nil {
		return Restored{}, err
	}
	if err := s.checkLocking(ctx); err != nil {
		return Restored{}, err
	}
	entry, err := s.blocks().hold(ctx)
	if err != nil {
		return Restored{}, err
	}
	defer entry.Close()
	if entry.Record.Blocks() {
		return Restored{}, blocked(entry.Record, entry.Dir)
	}
	if s.backend.LockEndsWithEngine() {
		if err := s.marks().check(ctx); err != nil {
			return Restored{}, err
		}
	}
	progress.Enter(ctx, progress.Restore)
	current, err := s.workspace().pull(ctx)
	if err != nil {
		return Restored{}, err
	} else if !current.IsNew() && current.Lineage != old.Lineage {
		return Restored{}, fault.New(fault.WrongState, "snapshot %s is of an earlier state at this address, which has another lineage; nothing was written", id)
	}
	var done Restored
	var lost []changes.Change
	for _, object := range current.MissingFrom(old.State) {
		lost = append(lost, changes.Change{Address: object, Action: changes.Forget, Reason: "it is not in the snapshot"})
		done.Forgotten = append(done.Forgotten, progress.SecretsOf(ctx).Name(object))
	}
	if err := errors.Join(s.ownership().checkOwner(current.State), guard.CheckProtect(ctx, s.target.Rules, lost)); err != nil {
		return Restored{}, err
	}
	if err := confirm(slices.Clone(done.Forgotten)); err != nil {
		return Restored{}, err
	}
	if done.Saved, err = keepSnapshot(ctx, s, current); err != nil {
		return Restored{}, err
	}
	if err := s.workspace().replace(ctx, current, old); err != nil {
		return Restored{}, err
	}
	s.fleet.Snapshots.Prune(s.ID, done.Saved) // only now, since the restored one may be the oldest
	return done, nil
}

func loadSnapshot(store *snapshot.Store, stateID, id string) (tf.Pulled, error) {
	text, err := store.Load(stateID, id)
	var old *state.State
	if err == nil {
		old, err = state.Read(bytes.NewReader(text))
	}
	if err == nil {
		return tf.Pulled{State: old, Text: text}, nil
	}
	code := fault.InvalidRequest
	if errors.Is(err, snapshot.ErrOtherState) {
		code = fault.WrongState
	}
	return tf.Pulled{}, fault.New(code, "snapshot %q cannot be restored, since %v; nothing was written", id, err).Advise("list this target's snapshots, and choose one of them")
}

package recovery

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const abandoned = "the engine was interrupted twice, and abandoned its work"

// Settle decides, once the engine has exited, whether the backend knows all that
// the apply did. If so it clears the entry; if not it leaves a record that
// blocks the state. After an error the work directory must be kept.
func (e *Entry) Settle(outcome *engine.Outcome) error {
	var doubt string
	started := len(outcome.Started()) > 0 || outcome.Garbled
	switch {
	case outcome.ExitCode == 0:
		e.keepFiles()
		return e.Clear()
	case outcome.Died() && (started || outcome.Interrupts != 1):
		// An interrupt that comes before the engine listens for it also ends it, and harms nothing.
		doubt = fmt.Sprintf("the engine died while applying (%s)", outcome.Ending)
	case outcome.Interrupts > 1 && started:
		doubt = "the engine did not stop within the grace period, and had to abandon its work"
	case outcome.Abandoned && started:
		doubt = abandoned
	case len(outcome.Errors) == 0 && !outcome.Died():
		doubt, outcome.Garbled = "the engine failed, and could not write why", true
	}
	return e.settle(&outcome.Stream, doubt)
}

// settleOrphan is Settle for an apply whose host died, so that only its output tells how it ended.
func (e *Entry) settleOrphan() error {
	stream, err := engine.Replay(e.Dir)
	if err != nil {
		return err
	}
	var doubt string
	switch {
	case stream.Abandoned && len(stream.Started()) > 0:
		doubt = abandoned
	case stream.Concluded():
	case e.Record.Boot != engine.BootID():
		// The output's end may never have reached the disk.
		doubt, stream.Garbled = "the machine stopped during an apply", true
	case len(stream.Started()) > 0 || stream.Garbled:
		doubt = "the engine died while applying, and so did its host"
	}
	defer e.noteFiles()
	return e.settle(stream, doubt)
}

func (e *Entry) settle(stream *engine.Stream, doubt string) (err error) {
	record, suspects := e.Record, stream.Started()
	if record.Unsaved, err = e.rescue(stream.StateDump); err != nil {
		return fmt.Errorf("moving %s from %s to %s: %w", StateFile, record.ModuleDir, e.Dir, err)
	}
	e.keepFiles()
	if doubt == "" && stream.SaveFailed() && !record.Unsaved {
		doubt = "the backend refused the new state, and the engine could keep no copy of it"
	} else if unanswered := stream.Unanswered(); doubt == "" && len(unanswered) > 0 {
		doubt, suspects = "a provider died while it was creating objects", unanswered
	}
	if record.Unknown = doubt; !record.Blocks() {
		return e.Clear()
	} else if doubt != "" {
		record.suspect(suspects, stream.Garbled)
	}
	if err := e.Save(); err != nil {
		return err
	}
	engine.RemoveLogs(e.Dir) // They may hold secrets.
	return nil
}

// suspect lists objects that may exist unrecorded. Where the output that names them has gaps, any that was planned may.
func (r *Record) suspect(addresses []string, gaps bool) {
	if gaps {
		r.Suspects = slices.Sorted(maps.Values(r.Planned))
		return
	}
	for _, address := range addresses {
		if shown, ok := r.Planned[Key(address)]; ok {
			r.Suspects = append(r.Suspects, shown)
		}
	}
}

// rescue stores the state that the engine could not save, if there is one.
func (e *Entry) rescue(dump []byte) (found bool, err error) {
	// The engine dumps a state only if it could not write the file, so whatever has that name is not it.
	if state.IsWhole(dump) {
		return true, tree.WriteFile(e.StatePath(), dump)
	}
	for _, path := range []string{filepath.Join(e.Record.ModuleDir, StateFile), e.StatePath()} {
		data, err := os.ReadFile(path)
		if state.IsWhole(data) {
			return true, tree.WriteFile(e.StatePath(), data)
		} else if err != nil && !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.EISDIR) {
			return false, err
		}
	}
	return false, nil
}

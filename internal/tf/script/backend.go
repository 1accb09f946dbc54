package script

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsimple"

	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// BackendType is the only backend that the script has.
const BackendType = "script"

// statePrefix keeps a setting that has only digits from being read as a number.
const statePrefix = "state-"

// Settings returns the backend's settings for a state. They are opaque, so that no name is taken for a credential.
func (n Name) Settings() map[string]string {
	text, _ := json.Marshal(n)
	return map[string]string{"state": statePrefix + hex.EncodeToString(text)}
}

// A backendFile is what init leaves for later commands.
type backendFile struct {
	Backend struct {
		Type   string `json:"type"`
		Config struct {
			State string `json:"state" hcl:"state"`
		} `json:"config"`
	} `json:"backend"`
}

func (r *run) backendPath() string {
	return r.path(filepath.Join(r.env["TF_DATA_DIR"], tf.BackendFile))
}

func (r *run) initBackend() error {
	var file backendFile
	if file.Backend.Type = BackendType; hclsimple.DecodeFile(r.path(r.flags["-backend-config"]), nil, &file.Backend.Config) != nil {
		return errors.New("its backend was replaced by another")
	}
	return writeJSON(r.backendPath(), file)
}

// onState plays a command that has a state. It holds mu, and so has the state to itself.
func onState(play func(*run) error) func(*run) error {
	return func(r *run) error {
		var file backendFile
		if err := readJSON(r.backendPath(), &file); err != nil {
			return err
		}
		text, err := hex.DecodeString(strings.TrimPrefix(file.Backend.Config.State, statePrefix))
		if err = errors.Join(err, json.Unmarshal(text, &r.name)); err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.scripted = r.target(r.name); r.scripted == nil {
			return fmt.Errorf("it has no target %q", r.name.Host)
		}
		return play(r)
	}
}

// workspaces says that the target's is there, so that none is ever created.
func (r *run) workspaces() error {
	r.print("* default\n  " + r.name.Workspace)
	return nil
}

// lockIsFree fails the command if someone holds the state's lock.
func (r *run) lockIsFree() bool {
	held := r.scripted.Lock
	if r.applying[r.name] {
		held = &Lock{ID: "script-apply", Who: "the script"}
	}
	if held != nil {
		r.fail(diagnostic{
			Summary: "Error acquiring the state lock",
			Detail:  fmt.Sprintf("Error message: state already locked\nLock Info:\n  ID: %s\n  Operation: OperationTypeApply\n  Who: %s\n", held.ID, held.Who),
		})
	}
	return held == nil
}

func (r *run) probeLock() error {
	r.lockIsFree()
	return nil
}

func (r *run) forceUnlock() error {
	if held := r.scripted.Lock; held != nil && held.ID == r.operand() {
		r.scripted.Lock = nil
	}
	return nil
}

func readJSON[T any](path string, into *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func writeJSON[T any](path string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

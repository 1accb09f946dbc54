package tf

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const (
	// BackendSettings is the name of the file that [Init] reads settings from.
	BackendSettings = "tfdeploy-backend.hcl"
	// BackendFile is all that init leaves of a backend in the data directory.
	BackendFile = "terraform.tfstate"
	// selectedWorkspace, in the data directory, names the workspace that later commands use.
	selectedWorkspace = "environment"
)

func isBackendSettings(file string) bool { return filepath.Base(file) == BackendSettings }

// Init connects a directory to its backend, and installs the providers that it does not skip.
type Init struct {
	// Settings is the path of a file named [BackendSettings], if there are any.
	Settings string
	// Skip are the addresses of providers to leave alone.
	Skip []string
}

// Init runs that command. It fetches no module.
func (c CLI) Init(ctx context.Context, init Init) error {
	args := []string{"init", "-json", "-input=false", "-get=false"}
	if init.Settings != "" {
		args = append(args, "-backend-config="+init.Settings)
	}
	_, err := c.With(skipProviders(init.Skip)).execute(ctx, command{args: args, streams: true})
	return err
}

// skipProviders says that the providers are running already. Init never connects to them.
func skipProviders(addresses []string) string {
	const nowhere = `{"Protocol":"grpc","ProtocolVersion":5,"Test":true,"Addr":{"Network":"unix","String":"/dev/null"}}`
	members := make([]string, len(addresses))
	for i, address := range addresses {
		quoted, _ := json.Marshal(address)
		members[i] = string(quoted) + ":" + nowhere
	}
	return "TF_REATTACH_PROVIDERS={" + strings.Join(members, ",") + "}"
}

// Install fetches modules and providers, and leaves the backend alone.
type Install struct {
	// KeepLockFile fails where the engine would have to change the lock file.
	KeepLockFile bool
}

// Install runs init without a backend.
func (c CLI) Install(ctx context.Context, install Install) error {
	args := []string{"init", "-json", "-input=false", "-backend=false"}
	if install.KeepLockFile {
		args = append(args, "-lockfile=readonly")
	}
	_, err := c.execute(ctx, command{args: args, streams: true})
	return err
}

// Get fetches the child modules.
func (c CLI) Get(ctx context.Context) error {
	_, err := c.execute(ctx, command{args: []string{"get", "-no-color"}})
	return err
}

// Workspaces lists the backend's workspaces, and creates none.
func (c CLI) Workspaces(ctx context.Context) ([]string, error) {
	text, err := c.read(ctx, command{args: []string{"workspace", "list", "-no-color"}})
	names := []string{}
	for line := range strings.Lines(string(text)) {
		names = append(names, strings.Trim(line, "* \n"))
	}
	return names, err
}

// CreateWorkspace makes a workspace, unless another process was faster. It does not select it.
func (c CLI) CreateWorkspace(ctx context.Context, name string) error {
	outcome, err := c.InWorkspace(name).execute(ctx, command{args: []string{"workspace", "new", "-no-color", name}, locks: true})
	if outcome != nil && outcome.WorkspaceExists() {
		err = nil
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(c.DataDir, selectedWorkspace)))
}

// DeleteWorkspace removes a workspace that has no objects, if it is there.
func (c CLI) DeleteWorkspace(ctx context.Context, name string) error {
	outcome, err := c.execute(ctx, command{args: []string{"workspace", "delete", "-no-color", name}, locks: true})
	if outcome != nil && outcome.WorkspaceMissing() {
		return nil
	}
	return err
}

// read runs a command that changes nothing, and returns what it printed.
func (c CLI) read(ctx context.Context, cmd command) ([]byte, error) {
	outcome, err := c.execute(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(outcome.Stdout)
}

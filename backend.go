package tfdeploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

// A Backend says where each target's state lives, in place of the module's
// backend block and the backend.* parameters.
type Backend interface {
	// Configure is asked for each target once a call, and again for a later
	// stage. It must always give the same target the same place.
	Configure(ctx context.Context, query BackendQuery) (BackendConfig, error)
}

// A BackendQuery names a state.
type BackendQuery struct {
	Tenant      string
	Application string
	Environment string
	// Artifact is the artifact's name. All of its versions share a state.
	Artifact  string
	Target    Target
	Workspace string
}

// A BackendConfig is one target's backend.
type BackendConfig struct {
	// Type is one of the engine's backends, such as "s3".
	Type string
	// Settings are read like the backend.* parameters. The engine copies them
	// into plan files, so credentials are better given below.
	Settings map[string]string
	// Credentials are environment variables of the engine, and treated as secrets.
	Credentials map[string]string
}

// LocalBackend keeps states in a directory of this machine, in the engine's own
// locked files: one for each tenant, application, environment, artifact name,
// host and workspace. Back the directory up.
func LocalBackend(dir string) Backend {
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		dir = absolute
	}
	return localBackend(dir)
}

type localBackend string

func (b localBackend) Configure(_ context.Context, q BackendQuery) (BackendConfig, error) {
	if b == "" {
		return BackendConfig{}, errors.New("the directory for local states is empty")
	}
	dirs := b.dirs(q)
	dir := dirs[len(dirs)-1]
	// The engine makes what is below readable by all.
	return BackendConfig{Type: "local", Settings: map[string]string{
		"path": filepath.Join(dir, "terraform.tfstate"), "workspace_dir": filepath.Join(dir, "workspaces"),
	}}, os.MkdirAll(string(b), 0o700)
}

// dirs lead from the backend's directory to a target's.
func (b localBackend) dirs(q BackendQuery) []string {
	// No tenant has two names. A state that is there under either is this one.
	if q.Tenant == "" || q.Tenant == spec.Untenanted {
		for _, tenant := range []string{q.Tenant, "", spec.Untenanted} {
			dirs := b.dirsOf(tenant, q)
			if _, err := os.Stat(dirs[len(dirs)-1]); err == nil {
				return dirs
			}
		}
	}
	return b.dirsOf(q.Tenant, q)
}

func (b localBackend) dirsOf(tenant string, q BackendQuery) (dirs []string) {
	dir := string(b)
	for _, name := range []string{tenant, q.Application, q.Environment, q.Artifact, q.Target.Host} {
		dir = filepath.Join(dir, fileName(name))
		dirs = append(dirs, dir)
	}
	return dirs
}

// fileName gives each name a file name of its own, even where case is ignored.
// It decides where stored states are found, and so can never change.
func fileName(name string) string {
	if name == "" {
		return "%"
	}
	var escaped strings.Builder
	for i, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '_' || b == '.' && i > 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}

// place asks the host's backend where one of the request's targets has its state.
func place(ctx context.Context, hosts Backend, req Request, t spec.Target) (access.Placement, error) {
	query := BackendQuery{
		Tenant: req.Tenant, Application: req.Application, Environment: req.Environment,
		Artifact: req.Artifact.Name, Target: req.Targets[t.Position].clone(), Workspace: t.Workspace,
	}
	config, err := hosts.Configure(ctx, query)
	placed := access.Placement{Backend: backend.Config{Type: config.Type, Settings: config.Settings}, Credentials: config.Credentials}
	if local, ok := hosts.(localBackend); ok {
		placed.PrivateDirs = local.dirs(query)
		if workspaces := config.Settings["workspace_dir"]; t.Workspace != defaultWorkspace {
			placed.PrivateDirs = append(placed.PrivateDirs, workspaces)
		}
	}
	return placed, err
}

package tfdeploy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// A Backend says where each target's state lives, in place of the module's
// backend block and the backend.* parameters.
type Backend interface {
	// Configure is asked once a call for each target. It must always give the
	// same target the same place.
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
	// The engine makes what is below readable by all.
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return BackendConfig{}, err
	}
	dir := string(b)
	for _, name := range []string{q.Tenant, q.Application, q.Environment, q.Artifact, q.Target.Host} {
		dir = filepath.Join(dir, fileName(name))
	}
	return BackendConfig{Type: "local", Settings: map[string]string{
		"path": filepath.Join(dir, "terraform.tfstate"), "workspace_dir": filepath.Join(dir, "workspaces"),
	}}, nil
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

// configureBackends settles each target's backend, and that no two share a state.
func (c *call) configureBackends(ctx context.Context) error {
	var wrong mistakes
	owners := map[string]string{}
	for _, r := range pending(c.runs) {
		r.backend.Settings = r.params.Backend
		if c.backend != nil {
			if err := r.setAside(ctx, r.askBackend(ctx, &wrong)); err != nil {
				return err
			} else if !r.pending() {
				continue
			}
		}
		c.hideCredentials(r.backend.Settings)
		wrong.checkOwnState(owners, r.backend.Identity(r.env, r.params.Workspace), r.host)
	}
	if c.backend != nil && len(c.req.Params.Backend) > 0 {
		c.warn(WarningIgnoredParameter, "the backend.* parameters are not used, because this host has a backend of its own")
	}
	return wrong.err()
}

func (r *run) askBackend(ctx context.Context, wrong *mistakes) error {
	c := r.call
	config, err := c.backend.Configure(ctx, BackendQuery{
		Tenant: c.req.Tenant, Application: c.req.Application, Environment: c.req.Environment,
		Artifact: c.req.Artifact.Name, Target: r.target, Workspace: r.params.Workspace,
	})
	for _, name := range slices.Sorted(maps.Keys(config.Credentials)) {
		c.redactor.Add(config.Credentials[name])
		if fault := envNameFault(name); fault != "" {
			wrong.Add("the host's backend sets %q, which %s", name, fault)
		}
	}
	if err != nil {
		return orStopped(ctx, unavailable(CodeInitFailed, err, "the host's backend has no place for %q", r.host))
	}
	r.backend = backend.Config{Type: config.Type, Settings: maps.Clone(config.Settings)}
	maps.Copy(r.env, config.Credentials)

	if _, err := module.BackendSettings(config.Settings, backend.IsText); err != nil {
		wrong.Add("the host's backend: %v", err)
	}
	place := "path"
	if r.params.Workspace != defaultWorkspace {
		place = "workspace_dir"
	}
	if !hclsyntax.ValidIdentifier(config.Type) || slices.Contains([]string{"cloud", "remote", "inmem"}, config.Type) {
		wrong.Add("the host's backend has the type %q, but must have one that only stores state, and for good, such as s3", config.Type)
	} else if config.Type == "local" && !filepath.IsAbs(config.Settings[place]) {
		wrong.Add("the host's backend is local and has no absolute %s, so its state would be deleted with the work directory", place)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/install"
)

// A source fills an order and returns the program's absolute path.
type source func(context.Context, order) (path string, err error)

type order struct {
	name, version string
	dir           string // for what is downloaded; it does not exist yet
}

// conda is for packages of one self-contained program. Their dependencies would only bring more engines.
func conda(name string) source {
	return condaWithDependencies(name, "--no-deps")
}

func condaWithDependencies(name string, more ...string) source {
	return func(ctx context.Context, o order) (string, error) {
		args := []string{"create", "--yes", "--quiet", "--prefix", o.dir, "--channel", "conda-forge", name + "=" + o.version}
		return filepath.Join(o.dir, "bin", o.name), execute(exec.CommandContext(ctx, "micromamba", append(args, more...)...))
	}
}

// debian installs the package of that name on the machine, which takes root.
// Unpacking it is not enough: its program reads files under /usr/share.
func debian(ctx context.Context, o order) (string, error) {
	if err := execute(exec.CommandContext(ctx, "apt-get", "update")); err != nil {
		return "", err
	}
	get := exec.CommandContext(ctx, "apt-get", "install", "--yes", "--no-install-recommends", o.name)
	get.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	return filepath.Join("/usr/bin", o.name), execute(get)
}

func goInstall(pkg string) source {
	return func(ctx context.Context, o order) (string, error) {
		build := exec.CommandContext(ctx, "go", "install", pkg+"@v"+o.version)
		build.Env = append(os.Environ(), "GOBIN="+o.dir)
		return filepath.Join(o.dir, o.name), execute(build)
	}
}

func npm(pkg string) source {
	return func(ctx context.Context, o order) (string, error) {
		get := exec.CommandContext(ctx, "npm", "install", "--prefix", o.dir, "--ignore-scripts", "--no-audit", "--no-fund", pkg+"@"+o.version)
		return filepath.Join(o.dir, "node_modules", ".bin", o.name), execute(get)
	}
}

// release takes an engine from PATH only if it is that very release.
func release(pin func(string, ...install.Option) tfdeploy.Engine) source {
	return func(ctx context.Context, o order) (string, error) {
		return pin(o.version).Find(ctx, tfdeploy.EngineQuery{CacheDir: o.dir})
	}
}

// onPath takes any version, so it is not for engines.
func onPath(_ context.Context, o order) (string, error) {
	return exec.LookPath(o.name)
}

// systemPostgres finds the machine's server, which Debian and Red Hat keep off PATH.
func systemPostgres(ctx context.Context, o order) (string, error) {
	if path, err := onPath(ctx, o); err == nil {
		return path, nil
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*/bin/postgres", "/usr/pgsql-*/bin/postgres"} {
		if found, _ := filepath.Glob(pattern); found != nil {
			return slices.Max(found), nil
		}
	}
	return "", errors.New("this machine has no PostgreSQL server")
}

func execute(command *exec.Cmd) error {
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w%s", filepath.Base(command.Path), err, strings.TrimRight("\n"+string(said), "\n"))
	}
	return nil
}

package main

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/manent-deployer/tfdeploy/internal/dev/tools/toolsdir"
)

const (
	openTofuRegistry  = "registry.opentofu.org"
	terraformRegistry = "registry.terraform.io"
	platform          = runtime.GOOS + "_" + runtime.GOARCH
)

// A provider goes into an unpacked mirror twice, as each engine looks under its own registry.
type provider struct{ mirror, name, version string }

func (p provider) install(ctx context.Context) error {
	path, err := obtain(ctx, "terraform-provider-"+p.name, p.version, []source{p.fromConda, p.fromRegistry})
	if err != nil {
		return err
	}
	for _, registry := range []string{openTofuRegistry, terraformRegistry} {
		dir := toolsdir.Path(p.mirror, p.packageDir(registry))
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		// A hard link: the mirror holds plain files, as a user's does, without taking more room.
		if err := os.Link(path, filepath.Join(dir, filepath.Base(path))); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

func (p provider) packageDir(registry string) string {
	return filepath.Join(registry, "hashicorp", p.name, p.version, platform)
}

func (p provider) fromConda(ctx context.Context, o order) (string, error) {
	if _, err := conda(o.name)(ctx, o); err != nil {
		return "", err
	}
	return programIn(filepath.Join(o.dir, "plugins", p.packageDir(terraformRegistry)), o.name)
}

func (p provider) fromRegistry(ctx context.Context, o order) (string, error) {
	module := hclwrite.NewEmptyFile()
	module.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body().
		SetAttributeValue(p.name, cty.ObjectVal(map[string]cty.Value{"version": cty.StringVal(p.version)}))
	if err := errors.Join(os.Mkdir(o.dir, 0o755), os.WriteFile(filepath.Join(o.dir, "main.tf"), module.Bytes(), 0o644)); err != nil {
		return "", err
	}
	packed, unpacked := filepath.Join(o.dir, "packed"), filepath.Join(o.dir, "unpacked")
	defer os.RemoveAll(packed)
	if err := execute(exec.CommandContext(ctx, tofu.path(), "-chdir="+o.dir, "providers", "mirror", "-no-color", packed)); err != nil {
		return "", err
	}
	archive, err := zip.OpenReader(filepath.Join(packed, openTofuRegistry, "hashicorp", p.name, o.name+"_"+p.version+"_"+platform+".zip"))
	if err != nil {
		return "", err
	}
	defer archive.Close()
	if err := os.CopyFS(unpacked, archive); err != nil {
		return "", err
	}
	return programIn(unpacked, o.name)
}

// programIn finds a provider's program, whose name has a suffix that varies.
func programIn(dir, name string) (string, error) {
	found, err := fs.Glob(os.DirFS(dir), name+"*")
	if err != nil || len(found) != 1 {
		return "", fmt.Errorf("want one %s in %s, found %q", name, dir, found)
	}
	path := filepath.Join(dir, found[0])
	return path, os.Chmod(path, 0o755)
}

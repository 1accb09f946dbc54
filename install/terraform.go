package install

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	goversion "github.com/hashicorp/go-version"
	hcproduct "github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"

	"github.com/manent-deployer/tfdeploy"
)

var terraform = product{
	name:        "Terraform",
	binary:      "terraform",
	site:        "https://releases.hashicorp.com",
	versionFile: ".terraform-version",
	askedFor:    func(query tfdeploy.EngineQuery) string { return query.TerraformVersion },
	download:    downloadTerraform,
}

// hc-install drops every error from the archive's checksum to the end of
// unpacking. So a mismatch shows as a missing program, and a full disk as a short one.
func downloadTerraform(ctx context.Context, from source, version, dir string) error {
	installer := releases.ExactVersion{
		Product:          hcproduct.Terraform,
		Version:          goversion.Must(goversion.NewVersion(version)),
		InstallDir:       dir,
		Timeout:          downloadTimeout,
		ApiBaseURL:       from.url,
		ArmoredPublicKey: from.publicKey,
		HTTPClient:       from.client,
	}
	program, err := installer.Install(ctx)
	var missing *fs.PathError
	if errors.As(err, &missing) && missing.Op == "chmod" && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the archive does not match its signed checksum, or there is no room for it in %s", os.TempDir())
	}
	if err != nil {
		return err
	}
	return checkUnpacked(program, from.transport.last)
}

func checkUnpacked(program string, archive []byte) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	packed, err := fs.Stat(files, filepath.Base(program))
	if err != nil {
		return err
	}
	unpacked, err := os.Stat(program)
	if err != nil {
		return err
	}
	if unpacked.Size() != packed.Size() {
		return fmt.Errorf("only %d of %d bytes were written to %s; is the disk full?", unpacked.Size(), packed.Size(), program)
	}
	return nil
}

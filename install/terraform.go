package install

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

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

func downloadTerraform(ctx context.Context, from source, version, dir string) (err error) {
	defer func() {
		// hc-install trusts the index, which nobody signs, to have every field.
		if crash := recover(); crash != nil {
			err = fmt.Errorf("index.json does not describe a release: %v", crash)
		}
	}()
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
	// hc-install drops every error from the archive's checksum to the end of unpacking.
	// So a mismatch shows as a missing program, and a full disk as a missing or short one.
	if missing, ok := errors.AsType[*fs.PathError](err); ok && missing.Op == "chmod" && errors.Is(err, fs.ErrNotExist) {
		if !bytes.Contains(from.transport.previous, fmt.Appendf(nil, "%x", sha256.Sum256(from.transport.last))) {
			return errors.New("the archive does not match its signed checksum")
		}
		return fmt.Errorf("the archive could not be unpacked by way of %s; the likely cause: %w", os.TempDir(), syscall.ENOSPC)
	} else if err != nil {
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
		return fmt.Errorf("only %d of %d bytes were written to %s; the likely cause: %w", unpacked.Size(), packed.Size(), program, syscall.ENOSPC)
	}
	return nil
}

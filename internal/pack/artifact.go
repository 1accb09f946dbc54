package pack

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// An Artifact is a directory with all that is packed, for the engine to check.
type Artifact struct {
	Dir string
	// ModuleDir is the root module's place in Dir.
	ModuleDir string
	// NotVendored are the calls that a deploy will have to resolve.
	NotVendored []Omission
}

// AddLockFile gives the module a lock file. Without content, it is one for no providers.
func (a Artifact) AddLockFile(content []byte) error {
	if len(content) == 0 {
		content = []byte("# This module has no providers.\n")
	}
	path := filepath.Join(a.Dir, a.ModuleDir, module.LockFile)
	if err := tree.WriteFile(path, content); err != nil {
		return err
	}
	return os.Chmod(path, 0o644) // as the engine writes it
}

// Write writes the .tgz to w, and returns its SHA-256.
func (a Artifact) Write(ctx context.Context, w io.Writer) (sha256hex string, err error) {
	sum := sha256.New()
	everything := func(string, fs.DirEntry) (bool, error) { return true, nil }
	if err := archive.Write(ctx, io.MultiWriter(w, sum), a.Dir, everything); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// HasLockFile reports whether the module has brought its own.
func (a Artifact) HasLockFile() bool {
	_, err := os.Stat(filepath.Join(a.Dir, a.ModuleDir, module.LockFile))
	return err == nil
}

// Package workdir gives each call a private directory, and clears those that
// killed hosts left behind.
package workdir

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/recovery"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

const (
	prefix = "tfdeploy-call-"
	// ownerFile is locked for as long as the call's host lives.
	ownerFile = "owner"
	// applyLink, in a run's directory, points at the recovery entry of its apply.
	applyLink = "applying"
	// LogDir is where the engine's output goes, in a run's directory.
	LogDir = "log"
	// A directory this old that has no owner's file is not about to get one.
	stillborn = time.Hour
)

// A Dir is one call's directory. Each run of an engine has a directory in it.
type Dir struct {
	Path  string
	owner *flock.Flock
}

// New makes a call's directory in parent, after clearing the abandoned ones there.
func New(parent string) (*Dir, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// Relative paths between a run's directories must mean the same to the kernel.
	parent, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return nil, err
	}
	Sweep(parent)
	path, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	// The file gets its name only once it is locked, or a sweep could take it first.
	dir := &Dir{Path: path, owner: flock.New(filepath.Join(path, "new"))}
	if err = dir.owner.Lock(); err == nil {
		err = os.Rename(dir.owner.Path(), filepath.Join(path, ownerFile))
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// Close removes the directory. If a run in it may hold the only copy of a state,
// or its engine is alive, the directory stays for a later sweep.
func (d *Dir) Close() error {
	defer d.owner.Close()
	children, err := os.ReadDir(d.Path)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.IsDir() && !finished(filepath.Join(d.Path, child.Name())) {
			return nil
		}
	}
	for _, child := range children {
		// The owner's file goes last, so that a sweep finishes what a crash interrupts.
		if child.Name() != ownerFile {
			if err := tree.Remove(filepath.Join(d.Path, child.Name())); err != nil {
				return err
			}
		}
	}
	return tree.Remove(d.Path)
}

// Sweep clears the directories in parent whose hosts are dead. What it cannot
// clear, such as another user's, is left for another time.
func Sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.IsDir() || !ownedByUs(info) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		dir := &Dir{Path: path, owner: flock.New(filepath.Join(path, ownerFile), flock.SetFlag(os.O_RDWR))}
		held, err := dir.owner.TryLock()
		if held || os.IsNotExist(err) && time.Since(info.ModTime()) > stillborn {
			_ = dir.Close()
		}
	}
}

// MarkApplying protects a run's directory until its recovery entry is settled.
func MarkApplying(runDir, entryDir string) error {
	return os.Symlink(entryDir, filepath.Join(runDir, applyLink))
}

// MarkSettled undoes [MarkApplying].
func MarkSettled(runDir string) { _ = os.Remove(filepath.Join(runDir, applyLink)) }

// RemoveRun removes a run's directory, unless it is marked as applying.
func RemoveRun(runDir string) error {
	if _, err := os.Lstat(filepath.Join(runDir, applyLink)); err == nil {
		return nil
	}
	return tree.Remove(runDir)
}

// finished reports whether a run's engine has exited, and its state is rescued.
func finished(runDir string) bool {
	if entryDir, err := os.Readlink(filepath.Join(runDir, applyLink)); err == nil {
		_, err := recovery.Peek(context.Background(), entryDir, 0)
		return err == nil
	}
	return !engine.Running(filepath.Join(runDir, LogDir))
}

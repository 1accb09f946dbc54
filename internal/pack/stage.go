// Package pack turns a directory into an artifact. An [Engine] works
// between the steps, each time on a copy of the staged files.
//
//	directory ─Stage→ Staged ─Inspect→ Inspected ─Vendor→ Artifact ─Write→ .tgz
package pack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// An Error is a fault of the directory, as opposed to one of the machine that packs it.
type Error struct {
	Cause string
	// Diagnostics and Advice are set if it is the engine that objects.
	Diagnostics []fault.Diagnostic
	Advice      string
}

func (e *Error) Error() string { return e.Cause }

func refuse(format string, args ...any) error { return &Error{Cause: fmt.Sprintf(format, args...)} }

// An Omission is something that the artifact lacks, and that nobody asked to leave out.
type Omission struct {
	// Name is a slash-separated path, in which a directory ends with a slash, or a module's address.
	Name   string
	Reason string
}

// Options adjust [Stage].
type Options struct {
	// ModuleDir is the root module's place. By default it is found.
	ModuleDir string
	Limits    archive.Limits
	// OwnDirs are the deployer's directories, which may lie in the one that is packed.
	OwnDirs []string
	// Output is the file that the artifact goes to, or nil.
	Output fs.FileInfo
}

// Staged is a private copy of the files that are packed.
type Staged struct {
	Dir string
	// ModuleDir is the root module's place in Dir.
	ModuleDir string
	LeftOut   []Omission

	limits archive.Limits
	// undecided lists all that is left out for a reason, also inside the directories in LeftOut.
	undecided []Omission
}

// Stage copies what belongs in an artifact from source into dir, under the rules
// and limits of a deploy. It changes nothing in source.
func Stage(ctx context.Context, source, dir string, opts Options) (staged Staged, err error) {
	if source, err = realPath(source); err != nil {
		return staged, refuse("%v", err)
	}
	s, err := newSelection(ctx, source, opts)
	if err != nil {
		return staged, err
	}
	staged = Staged{Dir: dir, limits: opts.Limits}
	var links []string
	err = copyTree(ctx, source, dir, opts.Limits, func(name string, entry fs.DirEntry) (bool, error) {
		v, err := s.judge(ctx, name, entry)
		if v.reason != "" {
			staged.undecided = append(staged.undecided, omit(name, entry, v.reason))
		} else if !v.leftOut && entry.Type() == fs.ModeSymlink {
			links = append(links, name)
		}
		if err == nil && v.leftOut && !v.open && entry.IsDir() {
			err = fs.SkipDir
		}
		return !v.leftOut, err
	})
	if err != nil {
		return staged, err
	}
	staged.LeftOut = staged.outermost()
	if err := checkLinks(source, dir, links); err != nil {
		return staged, err
	}
	staged.ModuleDir, err = staged.findModule(opts.ModuleDir)
	return staged, err
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func copyTree(ctx context.Context, from, to string, limits archive.Limits, keep archive.Filter) error {
	return asRefusal(archive.Copy(ctx, from, to, limits, keep))
}

func asRefusal(err error) error {
	if fault, ok := errors.AsType[*archive.Error](err); ok {
		return refuse("%v", fault)
	}
	return err
}

func omit(name string, entry fs.DirEntry, reason string) Omission {
	if entry.IsDir() {
		name += "/"
	}
	return Omission{name, reason}
}

// outermost lets a directory stand for what is left out in it.
func (s Staged) outermost() (list []Omission) {
	for _, o := range s.undecided {
		if len(list) > 0 && list[len(list)-1].covers(o.Name) && list[len(list)-1].Reason == o.Reason {
			continue
		}
		// A directory of which something is kept is not left out.
		if _, err := os.Lstat(filepath.Join(s.Dir, o.Name)); err != nil {
			list = append(list, o)
		}
	}
	return list
}

// covers reports whether o is a directory that holds the slash-separated name.
func (o Omission) covers(name string) bool {
	return strings.HasSuffix(o.Name, "/") && strings.HasPrefix(name, o.Name)
}

func checkLinks(source, staged string, links []string) error {
	for _, name := range links {
		_, before := os.Stat(filepath.Join(source, name))
		if _, after := os.Stat(filepath.Join(staged, name)); before == nil && after != nil {
			return refuse("the link %q leads to something that is left out; keep both or neither", name)
		}
	}
	return nil
}

func (s Staged) findModule(named string) (string, error) {
	dir, err := module.Find(s.Dir, named)
	// With the root module's files left out, none is found, or another passes for it.
	if expected := filepath.Clean(named); dir != expected {
		if err := s.checkLoaded("", []string{expected}, true); err != nil {
			return "", err
		}
	}
	if err != nil && len(s.LeftOut) > 0 {
		return "", refuse("%v; these were left out:%s", err, listing(s.LeftOut))
	} else if err != nil {
		return "", refuse("%v", err)
	}
	return dir, nil
}

// checkLoaded refuses to leave out, unasked, what the engine would load from the
// modules in dirs, among them the root module. The artifact would then deploy
// other code than its author has tried.
func (s Staged) checkLoaded(root string, dirs []string, tofu bool) error {
	needed := slices.DeleteFunc(slices.Clone(s.undecided), func(o Omission) bool {
		dir := filepath.Dir(o.Name)
		return strings.HasSuffix(o.Name, "/") || !slices.Contains(dirs, dir) || !module.Loads(path.Base(o.Name), dir == root, tofu)
	})
	for _, o := range s.LeftOut {
		if slices.ContainsFunc(dirs, func(dir string) bool { return o.covers(filepath.ToSlash(dir) + "/") }) {
			needed = append(needed, o)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return refuse("the engine would load what is to be left out:%s\n"+
		"decide in %s: the line %q packs it, and the line %q leaves it out",
		listing(needed), terraformIgnore, "!/"+needed[0].Name, "/"+needed[0].Name)
}

func listing(list []Omission) string {
	const most = 20
	var text strings.Builder
	for _, o := range list[:min(len(list), most)] {
		fmt.Fprintf(&text, "\n  %q: %s", o.Name, o.Reason)
	}
	if len(list) > most {
		fmt.Fprintf(&text, "\n  and %d more", len(list)-most)
	}
	return text.String()
}

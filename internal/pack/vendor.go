package pack

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/module"
)

// vendorDir has one directory for each call, named as the engine names it, so that
// path.module stays the same from one version of a child to the next. Its dot
// keeps it from counting as a top-level directory, which could be the root module.
const vendorDir = ".tfdeploy-modules"

// Fetched is where the engine has run "get", if [Inspected.HasRemote] called for that.
type Fetched struct {
	// WorkingDir is a copy of the root module.
	WorkingDir string
	// ModulesDir is "modules" in the engine's data directory.
	ModulesDir string
}

// Vendor copies the remote child modules into the staged files, and points each
// call at its copy. A call whose source comes from a variable stays as it is.
func (m Inspected) Vendor(ctx context.Context, from Fetched) (artifact Artifact, err error) {
	v := &vendoring{Inspected: m, from: from, visited: map[string]bool{}}
	if m.HasRemote {
		if v.subdirs, err = module.FetchedSubdirs(from.WorkingDir, from.ModulesDir); err != nil {
			return artifact, err
		}
	}
	// Listed first, because a link among them may be replaced by a file.
	if v.configFiles, err = configFilesUnder(m.Dir); err != nil {
		return artifact, err
	}
	if err := v.visit(ctx, m.ModuleDir, nil); err != nil {
		return artifact, err
	}
	for _, name := range v.configFiles {
		if line := module.LineWithCredential(m.Dir, name); line > 0 {
			return artifact, refuse("%s:%d: a module's source holds a credential, and this call cannot be replaced by a copy; "+
				"give the credential through the environment, or list the file in %s", name, line, terraformIgnore)
		}
	}
	artifact = Artifact{Dir: m.Dir, ModuleDir: m.ModuleDir, NotVendored: v.dynamic}
	return artifact, asRefusal(archive.CheckLimits(ctx, m.Dir, m.limits))
}

type vendoring struct {
	Inspected
	from        Fetched
	subdirs     map[string]string
	visited     map[string]bool
	configFiles []string
	dynamic     []Omission
}

// visit vendors the children of the module in dir, which the calls with these names lead to.
func (v *vendoring) visit(ctx context.Context, dir string, calls []string) error {
	if v.visited[dir] {
		return nil
	}
	v.visited[dir] = true
	sites, err := readSites(v.Dir, dir, v.tofu)
	if err != nil {
		return err
	}
	copies := map[string]string{}
	for _, site := range sites {
		calls := append(slices.Clip(calls), site.Name)
		if site.Dynamic {
			v.configFiles = append(v.configFiles, site.File)
			v.dynamic = append(v.dynamic, Omission{
				"module." + strings.Join(calls, ".module."), "its source or version comes from a variable, so each deploy resolves it",
			})
			continue
		}
		if site.Dir == "" {
			if site.Dir, err = v.copyPackage(ctx, strings.Join(calls, ".")); err != nil {
				return err
			}
			copies[site.Name] = site.Dir
		}
		if err := v.visit(ctx, site.Dir, calls); err != nil {
			return err
		}
	}
	return module.Redirect(v.Dir, dir, copies, v.tofu)
}

// copyPackage copies all that a call has fetched, since a module in a
// subdirectory may use the rest. It returns the module's place.
func (v *vendoring) copyPackage(ctx context.Context, key string) (dir string, err error) {
	subdir, fetched := v.subdirs[key]
	if !fetched {
		return "", refuse("the engine has not fetched the module %q; check its source", key)
	}
	from, to := filepath.Join(v.from.ModulesDir, key), filepath.Join(v.Dir, vendorDir, key)
	if _, err := os.Lstat(to); err == nil {
		return "", refuse("it holds %s/%s from an earlier artifact; delete that directory", vendorDir, key)
	}
	if err := copyTree(ctx, from, to, v.limits, packageFilter(from)); err != nil {
		return "", err
	}
	if err := resetModes(to); err != nil {
		return "", err
	}
	return module.RealPath(v.Dir, filepath.Join(vendorDir, key, subdir)), nil
}

// packageFilter leaves out a clone's records, and what a deploy would refuse. The
// authors of a package leave such things in its examples, where its users cannot mend them.
func packageFilter(dir string) archive.Filter {
	return func(name string, entry fs.DirEntry) (bool, error) {
		if isWorkingData(entry.Name()) || isStateOrPlanName(entry.Name(), entry.IsDir()) {
			if entry.IsDir() {
				return false, fs.SkipDir
			}
			return false, nil
		}
		if entry.Type() != fs.ModeSymlink || module.Loads(entry.Name(), false, true) {
			return true, nil
		}
		target, err := os.Readlink(filepath.Join(dir, name))
		return !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(name), target)), err
	}
}

// resetModes undoes the umask under which a package was fetched.
func resetModes(dir string) error {
	return filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		} else if info.Mode()&0o100 != 0 {
			return os.Chmod(file, 0o755)
		}
		return os.Chmod(file, 0o644)
	})
}

// configFilesUnder lists the files that either engine could load, and those that they link to.
func configFilesUnder(dir string) (names []string, err error) {
	err = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !module.Loads(entry.Name(), false, true) {
			return err
		}
		name, err := filepath.Rel(dir, file)
		names = append(names, module.RealPath(dir, name))
		return err
	})
	return names, err
}

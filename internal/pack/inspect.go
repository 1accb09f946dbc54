package pack

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/module"
)

// Inspected is a staged module whose local children are all there.
type Inspected struct {
	Staged
	Module *module.Module
	// HasRemote says that the engine must fetch the child modules before [Inspected.Vendor].
	HasRemote bool
	// Credentials are those in the modules' sources, which the engine's errors would quote.
	Credentials []string

	tofu bool
}

// Inspect reads the module as a deploy with OpenTofu, or else Terraform, will.
func (s Staged) Inspect(tofu bool) (Inspected, error) {
	root, err := module.Load(filepath.Join(s.Dir, s.ModuleDir), tofu)
	if err != nil {
		return Inspected{}, refuse("%v", err)
	}
	found := Inspected{Staged: s, Module: root, tofu: tofu}
	dirs, dynamic := []string{s.ModuleDir}, false
	var missing []string
	for i := 0; i < len(dirs); i++ {
		if _, err := os.Stat(filepath.Join(s.Dir, dirs[i])); err != nil {
			missing = append(missing, dirs[i])
			continue
		}
		sites, err := readSites(s.Dir, dirs[i], tofu)
		if err != nil {
			return Inspected{}, err
		}
		for _, site := range sites {
			switch {
			case site.Dynamic:
				dynamic = true
			case site.Dir == "":
				found.HasRemote = true
				found.Credentials = append(found.Credentials, site.Credentials()...)
			case !slices.Contains(dirs, site.Dir):
				dirs = append(dirs, site.Dir)
			}
		}
	}
	if dynamic { // A variable may name any directory.
		for _, o := range s.undecided {
			dirs = append(dirs, filepath.Dir(filepath.Clean(o.Name)))
		}
	}
	if err := s.checkLoaded(s.ModuleDir, dirs, tofu); err != nil {
		return Inspected{}, err
	} else if len(missing) > 0 {
		return Inspected{}, refuse("the local module %q is missing, or left out by %s", missing[0], terraformIgnore)
	}
	return found, nil
}

// readSites refuses a call of a module that is on this machine, but not in root.
func readSites(root, dir string, tofu bool) ([]module.Site, error) {
	sites, err := module.Sites(root, dir, tofu)
	if err != nil {
		return nil, refuse("%v", err)
	}
	for _, site := range sites {
		if site.Dir != "" && !filepath.IsLocal(site.Dir) {
			return nil, refuse("the local module %q is outside the directory; "+
				"pack a directory that holds both, and name the root module with module_dir", site.Dir)
		} else if site.IsAbsolute() {
			return nil, refuse("module %q is at the absolute path %q, outside the artifact; "+
				"move it inside, and give a source that starts with ./ or ../", site.Name, site.Source)
		}
	}
	return sites, nil
}

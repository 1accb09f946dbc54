package module

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	tfaddr "github.com/hashicorp/terraform-registry-address"
)

// Usage is what a root module and all its children use. Each list is sorted.
type Usage struct {
	// Providers are full addresses, explicit or implied, without the built-in provider.
	Providers []string
	// Types are the types of resources, data sources, ephemeral resources, actions
	// and lists, and those that import, moved and removed blocks name.
	Types []string
	// Unstable are the places, as "file:line: what", whose value changes with the
	// work directory.
	Unstable []string
	// DynamicCalls says that some module's source or version is not a literal,
	// and so may differ from target to target.
	DynamicCalls bool
	// FloatingCalls says that some remote module is named by neither a commit nor
	// a full version, and so may differ from day to day.
	FloatingCalls bool
}

// Survey reads the module in dir and the children that the engine's "get"
// recorded in modulesDir. Without that record, all children must be local.
func Survey(dir, modulesDir string, tofu bool) (*Usage, error) {
	dirs, err := installedDirs(dir, modulesDir)
	if errors.Is(err, fs.ErrNotExist) {
		dirs, err = uninstalledDirs(dir, tofu)
	}
	if err != nil {
		return nil, err
	}
	usage := &Usage{}
	for _, rel := range sortedSet(append(dirs, ".")) {
		bodies, err := parseModule(dir, rel, tofu)
		if err != nil {
			return nil, err
		}
		usage.add(bodies, DefaultRegistry(tofu))
	}
	usage.Providers, usage.Types, usage.Unstable = sortedSet(usage.Providers), sortedSet(usage.Types), sortedSet(usage.Unstable)
	return usage, nil
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

func installedDirs(dir, modulesDir string) ([]string, error) {
	manifest, err := readManifest(modulesDir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	var dirs []string
	for _, module := range manifest.Modules {
		rel := filepath.Clean(module.Dir)
		if filepath.IsAbs(rel) { // so it is under an absolute TF_DATA_DIR
			if rel, err = filepath.Rel(dir, rel); err != nil {
				return nil, err
			}
		}
		dirs = append(dirs, rel)
	}
	return dirs, nil
}

func uninstalledDirs(dir string, tofu bool) ([]string, error) {
	root, err := Load(dir, tofu)
	if err != nil {
		return nil, err
	}
	var dirs []string
	all := root.Calls
	for _, child := range localChildren(dir, root.Calls, tofu) {
		dirs, all = append(dirs, child.dir), append(all, child.calls...)
	}
	for _, call := range all {
		if !call.isLocal() {
			return nil, fmt.Errorf("module %q is not installed", call.Name)
		}
	}
	return dirs, nil
}

// add records one module. Providers' local names mean nothing outside it.
func (u *Usage) add(bodies []hcl.Body, registry string) {
	sources := requiredProviders(bodies)
	use := func(localName string) {
		if _, declared := sources[localName]; !declared {
			sources[localName] = ""
		}
	}
	for name := range merge(bodies, "provider", "name") {
		use(name)
	}
	for _, block := range resources(bodies) {
		resourceType := block[0].Labels[0]
		u.Types = append(u.Types, resourceType)
		provider, _, _ := strings.Cut(resourceType, "_")
		if names := referenceNames(block.attribute("provider")); len(names) > 0 {
			provider = names[0]
		}
		use(provider)
		if isFleetingFile(block) {
			u.Unstable = append(u.Unstable, place(block[0].DefRange, resourceType+" in the work directory"))
		}
	}
	for name, source := range sources {
		if address, ok := providerAddress(name, source, registry); ok {
			u.Providers = append(u.Providers, address)
		}
	}
	for _, call := range merge(bodies, "module", "name") {
		u.addCall(call.attribute("source"), call.attribute("version"))
	}
	for _, body := range bodies {
		u.Types = append(u.Types, refactoredTypes(body)...)
		u.Unstable = append(u.Unstable, unstableUses(body)...)
	}
}

// fixedVersion matches a commit's hash, or a version such as v1.2.3-rc.1. Tags such as v1 move.
var fixedVersion = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64}|=? *v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?)$`)

func (u *Usage) addCall(source, version hcl.Expression) {
	for _, expr := range []hcl.Expression{source, version} {
		u.DynamicCalls = u.DynamicCalls || expr != nil && constant(expr).IsNull()
	}
	_, query, _ := strings.Cut(text(source), "?")
	arguments, _ := url.ParseQuery(query) // What cannot be read pins nothing.
	fixed := Call{Source: text(source)}.isLocal() || fixedVersion.MatchString(cmp.Or(text(version), arguments.Get("ref")))
	u.FloatingCalls = u.FloatingCalls || !fixed
}

// resources returns every block that is labelled with a provider's type.
func resources(bodies []hcl.Body) []merged {
	bodies = slices.Clone(bodies)
	for _, check := range merge(bodies, "check", "name") {
		bodies = append(bodies, check[0].Body)
	}
	var found []merged
	for _, kind := range []string{"resource", "data", "ephemeral", "action", "list"} {
		for _, block := range merge(bodies, kind, "type", "name") {
			found = append(found, block)
		}
	}
	return found
}

// requiredProviders maps local names to sources, which are "" where left out.
func requiredProviders(bodies []hcl.Body) map[string]string {
	sources := map[string]string{}
	for _, settings := range merge(bodies, "terraform")[""] {
		for _, block := range blocks(settings.Body, "required_providers") {
			attrs, _ := block.Body.JustAttributes()
			for name, attr := range attrs {
				sources[name] = ""
				// Not evaluated as a whole: configuration_aliases holds references.
				pairs, _ := hcl.ExprMap(attr.Expr)
				for _, pair := range pairs {
					if text(pair.Key) == "source" {
						sources[name] = text(pair.Value)
					}
				}
			}
		}
	}
	return sources
}

// providerAddress is false for the built-in provider, and for a source that the
// engine will refuse.
func providerAddress(localName, source, registry string) (string, bool) {
	if source == "" {
		if localName == "terraform" {
			return "", false
		}
		source = localName
	}
	switch strings.Count(source, "/") {
	case 0:
		source = registry + "/hashicorp/" + source
	case 1:
		source = registry + "/" + source
	}
	provider, err := tfaddr.ParseProviderSource(source)
	if err != nil || provider.IsBuiltIn() {
		return "", false
	}
	return strings.ToLower(provider.String()), true
}

// refactoredTypes returns the types that import, moved and removed blocks name.
func refactoredTypes(body hcl.Body) (types []string) {
	for _, block := range slices.Concat(blocks(body, "import"), blocks(body, "moved"), blocks(body, "removed")) {
		for _, end := range []string{"from", "to"} {
			names := referenceNames(attribute(block.Body, end))
			for len(names) >= 2 && names[0] == "module" {
				names = names[2:]
			}
			if len(names) >= 2 { // TYPE.NAME, perhaps after "data" or "resource"
				types = append(types, names[len(names)-2])
			}
		}
	}
	return types
}

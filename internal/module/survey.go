package module

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// Usage is what a root module and all its children use. Each list is sorted.
type Usage struct {
	// Providers are full addresses, explicit or implied, without the built-in provider.
	Providers []string
	// Types are the types of resources, data sources, ephemeral resources, actions
	// and lists, and those that import, moved and removed blocks name.
	Types []string
	// Unstable are the places, as "file:line: what", whose value changes with the
	// work directory or with the home directory, which each run has to itself.
	Unstable []string
	// DynamicCalls says that some module's source or version is not a literal,
	// and so may differ from target to target.
	DynamicCalls bool
	// Remote says that some module's source is not a relative path.
	Remote bool
	// Floating are the remote calls whose content may differ from day to day, as
	// "file:line: module.x (source)". The source is shown without credentials.
	Floating []string
	// FloatingCalls says that Floating is not empty.
	FloatingCalls bool
	// Wiring is a short digest of the provider aliases that resources and module
	// calls use. It is empty if none uses one.
	Wiring string
}

// Survey is [SurveyWith] without values for variables.
func Survey(dir, modulesDir string, tofu bool) (*Usage, error) {
	return SurveyWith(dir, modulesDir, tofu, nil)
}

// SurveyWith reads the module in dir and the children that the engine's "get"
// recorded in modulesDir. Without that record, all children must be local.
// The variables are those that "get" was given, as in TF_VAR_NAME.
func SurveyWith(dir, modulesDir string, tofu bool, variables map[string]string) (*Usage, error) {
	records, err := installed(dir, modulesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := surveyor{base: dir, tofu: tofu, records: records, variables: variables, contents: map[string]*contents{}}
	if err := s.visit(&node{dir: "."}); err != nil {
		return nil, err
	}
	u := &s.usage
	u.Providers, u.Types, u.Unstable, u.Floating = sortedSet(u.Providers), sortedSet(u.Types), sortedSet(u.Unstable), sortedSet(u.Floating)
	u.FloatingCalls = len(u.Floating) > 0
	if len(s.wires) > 0 {
		sum := sha256.Sum256([]byte(strings.Join(sortedSet(s.wires), "\n")))
		u.Wiring = hex.EncodeToString(sum[:8])
	}
	return u, nil
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// A node is a module's place in the tree of calls. A directory may have several.
type node struct {
	parent *node // nil for the root module
	name   string
	key    string // as in a [record]
	dir    string // relative to the root module
}

func (n *node) address() string { return "module." + strings.ReplaceAll(n.key, ".", ".module.") }

type surveyor struct {
	base      string
	tofu      bool
	records   map[string]record
	variables map[string]string

	contents map[string]*contents // by directory
	wires    []string
	usage    Usage
}

func (s *surveyor) visit(n *node) error {
	c, err := s.read(n.dir)
	if err != nil {
		return err
	}
	for address, r := range c.resources {
		if r.alias != "" {
			s.wires = append(s.wires, n.key+" "+address+" "+r.alias)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.calls)) {
		child := &node{parent: n, name: name, key: strings.TrimPrefix(n.key+"."+name, ".")}
		if err := s.follow(child, c.calls[name]); err != nil {
			return err
		}
	}
	return nil
}

// follow finds the directory of a child, judges the call that leads to it, and visits it.
func (s *surveyor) follow(child *node, c *call) error {
	r, found := s.records[child.key]
	if !found && !isLocalSource(c.source.literal) {
		return fmt.Errorf("module %q is not installed", child.key)
	} else if !found {
		r = record{Source: c.source.literal, Dir: localDir(s.base, child.parent.dir, c.source.literal)}
	}
	child.dir = r.Dir
	for above := child.parent; above != nil && !found; above = above.parent {
		if above.dir == child.dir {
			return fmt.Errorf("%s calls itself", place(c.at, child.address()))
		}
	}
	for _, alias := range c.aliases {
		s.wires = append(s.wires, child.key+" "+alias)
	}
	s.usage.DynamicCalls = s.usage.DynamicCalls || c.source.dynamic || c.version.dynamic
	if !isLocalSource(r.Source) {
		s.usage.Remote = true
		if !s.isPinned(child, c, r) {
			s.usage.Floating = append(s.usage.Floating, place(c.at, fmt.Sprintf("%s (%s)", child.address(), parseSource(r.Source))))
		}
	}
	return s.visit(child)
}

// read adds what a directory uses, the first time that it is asked for it.
func (s *surveyor) read(dir string) (*contents, error) {
	if c := s.contents[dir]; c != nil {
		return c, nil
	}
	c, err := readContents(s.base, dir, s.tofu)
	if err != nil {
		return nil, err
	}
	s.contents[dir] = c
	u := &s.usage
	u.Types, u.Unstable = append(u.Types, c.types...), append(u.Unstable, c.unstable...)
	for name, source := range c.providers {
		if address, ok := providerAddress(name, source, DefaultRegistry(s.tofu)); ok {
			u.Providers = append(u.Providers, address)
		}
	}
	for _, r := range c.resources {
		if u.Types = append(u.Types, r.typeName); r.fleeting != "" {
			u.Unstable = append(u.Unstable, r.fleeting)
		}
	}
	return c, nil
}

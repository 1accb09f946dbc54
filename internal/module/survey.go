package module

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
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
	// Movable says that some call is pinned by a tag that is often moved, such as v1.
	Movable bool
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
	s := surveyor{
		base: dir, tofu: tofu, records: records, admitted: map[string]bool{}, outlines: map[string]*outline{},
		resolver: resolver{base: dir, tofu: tofu, variables: variables, byDir: map[string]definitions{}},
	}
	// Measuring all modules before any is parsed makes a refusal quick.
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if err := s.admit(records[key].Dir); err != nil && !errors.Is(err, fs.ErrNotExist) { // The record may be stale.
			return nil, err
		}
	}
	if err := s.visit(&node{dir: "."}); err != nil {
		return nil, err
	}
	u := s.usage
	u.Providers, u.Types, u.Unstable, u.Floating = sortedSet(u.Providers), sortedSet(u.Types), sortedSet(u.Unstable), sortedSet(u.Floating)
	if s.wiring != nil {
		u.Wiring = hex.EncodeToString(s.wiring.Sum(nil)[:8])
	}
	return &u, nil
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// A node is a module's place in the tree of calls. A directory may have several.
type node struct {
	parent *node // nil for the root module
	depth  int
	name   string
	key    string // as in a [record]
	dir    string // relative to the root module
}

func (n *node) child(name string) *node {
	return &node{parent: n, depth: n.depth + 1, name: name, key: strings.TrimPrefix(n.key+"."+name, ".")}
}

// An outline is what is kept of a directory, for each node that has it.
type outline struct {
	calls  calls
	wiring []byte
}

type surveyor struct {
	base     string
	tofu     bool
	records  map[string]record
	resolver resolver

	admitted map[string]bool     // by directory
	outlines map[string]*outline // by directory
	total    size
	nodes    int
	wiring   hash.Hash // nil until an alias is found
	usage    Usage
}

func (s *surveyor) visit(n *node) error {
	o, err := s.read(n.dir)
	if err != nil {
		return err
	}
	if o.wiring != nil {
		if s.wiring == nil {
			s.wiring = sha256.New()
		}
		fmt.Fprintf(s.wiring, "%s %x\n", n.key, o.wiring)
	}
	for _, name := range slices.Sorted(maps.Keys(o.calls)) {
		c := o.calls[name]
		switch s.nodes++; {
		case s.nodes >= mostModules:
			return errors.New(place(c.at, "with this call there are "+moreThan(mostModules, "modules")))
		case n.depth >= deepestCall:
			return errors.New(place(c.at, "module calls nest "+moreThan(deepestCall, "levels")+"; does a module call itself?"))
		case len(name) > longestWord:
			return errors.New(place(c.at, "the name of this call has "+moreThan(longestWord, "characters")))
		}
		if err := s.follow(n.child(name), c); err != nil {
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
	s.usage.DynamicCalls = s.usage.DynamicCalls || c.source.dynamic || c.version.dynamic
	if !isLocalSource(r.Source) {
		s.usage.Remote = true
		if !s.isPinned(child, c, r) {
			address := "module." + strings.ReplaceAll(child.key, ".", ".module.")
			s.usage.Floating = append(s.usage.Floating, place(c.at, fmt.Sprintf("%s (%s)", address, parseSource(r.Source))))
		}
	}
	return s.visit(child)
}

// admit counts a directory, once, against the limit of all modules.
func (s *surveyor) admit(dir string) error {
	if s.admitted[dir] {
		return nil
	}
	_, measured, err := admitModule(s.base, dir, s.tofu)
	if err != nil {
		return err
	}
	s.admitted[dir] = true
	s.total.add(measured)
	if excess := s.total.excess(allModules); excess != "" {
		return fmt.Errorf("with %q the modules have %s; split them over several states", dir, excess)
	}
	return nil
}

// mostUnstable is more places than anyone reads.
const mostUnstable = 1000

// read adds what a directory uses, the first time that it is asked for it.
func (s *surveyor) read(dir string) (*outline, error) {
	if o := s.outlines[dir]; o != nil {
		return o, nil
	}
	if err := s.admit(dir); err != nil {
		return nil, err
	}
	c, err := readContents(s.base, dir, s.tofu)
	if err != nil {
		return nil, err
	}
	u := &s.usage
	u.Types = append(u.Types, c.types...)
	for _, use := range c.unstable[:min(len(c.unstable), mostUnstable-len(u.Unstable))] {
		u.Unstable = append(u.Unstable, use.String())
	}
	for name, source := range c.providers {
		if address, ok := providerAddress(name, source, DefaultRegistry(s.tofu)); ok {
			u.Providers = append(u.Providers, address)
		}
	}
	s.outlines[dir] = &outline{calls: c.calls, wiring: c.wiring()}
	return s.outlines[dir], nil
}

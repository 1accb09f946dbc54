package pack

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/module"
)

// A verdict says whether a file or directory is packed.
type verdict struct {
	leftOut bool
	// reason is empty for what needs no mention, such as what .terraformignore lists.
	reason string
	// open says of a directory that is left out that a "!" pattern may keep something in it.
	open bool
}

// A selection decides what of a directory is packed.
type selection struct {
	root    string
	own     []fs.FileInfo
	output  fs.FileInfo
	folders map[string]*folder
}

// A folder is what the entries of a directory inherit.
type folder struct {
	standing
	patterns patterns // of .terraformignore
	git      gitIgnores
}

// standing is what the ignore files say of an entry, or of a directory that it is in.
type standing struct {
	decidedBy int    // the last pattern of .terraformignore that matches, or -1
	ignored   string // how git ignores it, if it does
	// restored says that a "!" pattern matches what git ignores. One for a
	// directory further up does not count: it was not written with this in mind.
	restored bool
	// named says that a "!" pattern spells out the entry's own name.
	named bool
}

func newSelection(ctx context.Context, root string, opts Options) (s *selection, err error) {
	top := &folder{standing: standing{decidedBy: -1}}
	if top.patterns, err = top.patterns.withTerraformIgnore(root); err != nil {
		return nil, err
	}
	if top.git, err = gitIgnoresAt(ctx, root); err != nil {
		return nil, err
	}
	s = &selection{root: root, output: opts.Output, folders: map[string]*folder{".": top}}
	for _, dir := range opts.OwnDirs {
		if info, err := os.Stat(dir); err == nil {
			s.own = append(s.own, info)
		}
	}
	return s, nil
}

// judge takes a slash-separated name, after the directory that holds it.
func (s *selection) judge(ctx context.Context, name string, entry fs.DirEntry) (verdict, error) {
	info, err := entry.Info()
	switch {
	case err != nil:
		return verdict{}, err
	case entry.Name() == module.LockFile && !entry.IsDir():
		return verdict{}, nil
	case isWorkingData(entry.Name()), os.SameFile(info, s.output):
		return verdict{leftOut: true}, nil
	}
	file, parent := filepath.Join(s.root, name), s.folders[path.Dir(name)]
	standing := parent.standingOf(file, entry.IsDir())
	v := parent.verdictOf(standing)
	switch never := s.neverPacked(info); {
	case never != "" && parent.patterns.excludes(standing.decidedBy):
		v = verdict{leftOut: true}
	case never != "":
		v = verdict{leftOut: true, reason: never}
	case entry.IsDir() && (!v.leftOut || v.open):
		s.folders[name], err = parent.enter(ctx, file, standing, v)
	case !v.leftOut && !standing.named:
		v.reason, err = sniff(file)
		v.leftOut = v.reason != ""
	}
	return v, err
}

// isWorkingData is true of what version control and init keep. It holds sources' credentials.
func isWorkingData(name string) bool {
	return slices.Contains([]string{".git", ".hg", ".terraform"}, name)
}

// neverPacked gives the reasons that no "!" pattern overrules.
func (s *selection) neverPacked(info fs.FileInfo) string {
	switch {
	case info.Name() == ".terragrunt-cache":
		return "it is Terragrunt's cache"
	case slices.ContainsFunc(s.own, func(own fs.FileInfo) bool { return os.SameFile(own, info) }):
		return "the deployer keeps its own files in it"
	case isStateOrPlanName(info.Name(), info.IsDir()):
		return stateOrPlan
	}
	return ""
}

func isStateOrPlanName(name string, isDir bool) bool {
	return name == "terraform.tfstate.d" || !isDir && stateOrPlanName.MatchString(name)
}

func (f *folder) standingOf(file string, isDir bool) standing {
	own := f.patterns.last(file, isDir)
	kept := own >= 0 && f.patterns[own].negated
	s := standing{decidedBy: max(own, f.decidedBy), named: kept && f.patterns[own].isLiteral()}
	s.ignored = cmp.Or(f.ignored, f.git.reason(file, isDir))
	s.restored = s.ignored != "" && (kept || f.restored)
	return s
}

func (f *folder) verdictOf(s standing) verdict {
	open := func(after int) bool {
		return slices.ContainsFunc(f.patterns[after+1:], func(p pattern) bool { return p.negated })
	}
	switch {
	case f.patterns.excludes(s.decidedBy):
		return verdict{leftOut: true, open: open(s.decidedBy)}
	case s.ignored != "" && !s.restored:
		return verdict{leftOut: true, reason: s.ignored, open: open(-1)}
	}
	return verdict{}
}

func (f *folder) enter(ctx context.Context, dir string, s standing, v verdict) (inner *folder, err error) {
	inner = &folder{standing: s, patterns: f.patterns}
	if !v.leftOut {
		if inner.patterns, err = f.patterns.withTerraformIgnore(dir); err != nil {
			return nil, err
		}
	}
	if s.ignored == "" {
		inner.git, err = f.git.enter(ctx, dir)
	}
	return inner, err
}

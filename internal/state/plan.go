package state

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// A Start is the state that a saved plan starts from.
type Start struct {
	// State is as the backend has it.
	*State
	// Refreshed are the outputs as planning found them.
	Refreshed Outputs
	// Outdated says that the state's record of dependencies or data sources is not
	// the module's. A later destroy follows that record, and only an apply mends it.
	Outdated bool
	// read has the data sources that planning has read.
	read []string
}

// Has reports whether the address of some object or data source matches.
func (s Start) Has(match func(address string) bool) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(s.read), maps.Keys(s.identities)), match)
}

// bookkeeping is what a state records of an object besides its attributes.
type bookkeeping struct {
	Deposed             string   `json:"deposed"`
	Dependencies        []string `json:"dependencies"`
	CreateBeforeDestroy bool     `json:"create_before_destroy"`
}

// InPlan reads a saved plan's start, which spares asking the engine. It fails for
// an encrypted plan, and the format is the engine's own, so callers need a fallback.
func InPlan(path string) (Start, error) {
	plan, err := zip.OpenReader(path)
	if err != nil {
		return Start{}, err
	}
	defer plan.Close()
	refreshed, err := readEntry(plan, "tfstate")
	if err != nil {
		return Start{}, err
	}
	stored, err := readEntry(plan, "tfstate-prev")
	if err != nil {
		return Start{}, err
	}
	stored.Mark = refreshed.Mark // The engines write it into only one of the two.
	start := Start{State: stored.state(), Refreshed: refreshed.Outputs}
	for _, r := range refreshed.Resources {
		if r.Mode != "managed" {
			start.read = append(start.read, addressOf(r.Module, r.Mode, r.Type, r.Name, nil))
		}
	}
	now := refreshed.books()
	for object, was := range stored.books() {
		start.Outdated = start.Outdated || now[object] != was
	}
	return start, nil
}

// books has the bookkeeping of each object, and an entry for each data source.
func (f *file) books() map[string]string {
	books := map[string]string{}
	for _, r := range f.Resources {
		for _, i := range r.Instances {
			entry := "read"
			if r.Mode == "managed" {
				entry = fmt.Sprint(slices.Sorted(slices.Values(i.Dependencies)), i.CreateBeforeDestroy)
			}
			books[digest(r.Module, r.Mode, r.Type, r.Name, string(i.Key), i.Deposed)] = entry
		}
	}
	return books
}

// ValuesInPlan returns the parts of a saved plan that hold values, in no
// particular format. It returns none of a plan that is encrypted.
func ValuesInPlan(path string) (parts []string, err error) {
	plan, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer plan.Close()
	for _, name := range []string{"tfplan", "tfstate"} {
		part, err := fs.ReadFile(plan, name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		parts = append(parts, string(part))
	}
	return parts, nil
}

func readEntry(plan *zip.ReadCloser, name string) (*file, error) {
	entry, err := plan.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return decode(entry)
}

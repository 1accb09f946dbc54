package bundle

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

// CheckVariables refuses a target with a mistyped variable.
func (c Code) CheckVariables(target spec.Target) error {
	for _, name := range c.undeclared(target) {
		if meant := c.Meant(name, target); meant != "" {
			return fault.New(fault.InvalidRequest, "the module declares no variable %q, and %q would get its default; nothing was applied", name, meant).
				Advise("fix the name; if it is right, set " + meant + " too")
		}
	}
	return nil
}

// WarnOfUnused names the values that the module will not see. They are no error,
// so that an older version still deploys.
func (c Code) WarnOfUnused(ctx context.Context, own Copy, target spec.Target) {
	for _, name := range c.undeclared(target) {
		progress.Warn(ctx, progress.UndeclaredVariable, "the module declares no variable %q, so its value is not used", name)
	}
	for _, y := range own.Overridden {
		progress.Warn(ctx, progress.OverriddenVariable, "variable %q is also set in the artifact's %s; the parameter wins", y.Variable, y.File)
	}
}

func (c Code) undeclared(target spec.Target) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(target.Vars)), maps.Keys(target.SecretVars))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { _, declared := c.Module.Variables[name]; return declared })
}

// Meant returns the variable that an undeclared name is a near miss of, if that
// has a default and the target does not set it.
func (c Code) Meant(typed string, target spec.Target) string {
	for _, name := range slices.Sorted(maps.Keys(c.Module.Variables)) {
		_, plain := target.Vars[name]
		_, secret := target.SecretVars[name]
		if !plain && !secret && c.Module.Variables[name].HasDefault && nearMiss(typed, name) {
			return name
		}
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "")

// nearMiss tells a slip of the fingers from a sibling, such as max_size from min_size.
func nearMiss(typed, name string) bool {
	const shortest, long = 3, 12
	a, b := []rune(separators.Replace(strings.ToLower(typed))), []rune(separators.Replace(strings.ToLower(name)))
	if len(a) > len(b)+2 || len(b) > len(a)+2 {
		return false
	}
	switch levenshtein.Distance(string(a), string(b), nil) {
	case 0:
		return true
	case 1:
		return len(b) >= shortest
	case 2:
		swapped := slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
		siblings := strings.ReplaceAll(string(a), "max", "min") == strings.ReplaceAll(string(b), "max", "min")
		return swapped && len(b) >= shortest || len(b) >= long && !siblings
	}
	return false
}

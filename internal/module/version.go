package module

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
)

// versionRules are a module's constraints on the engine's version.
type versionRules struct {
	// shared are the required_version arguments, as Terraform and OpenTofu before 1.12 read them.
	shared []versionRule
	// tofu are those of .tofu files, and those of language blocks. Later OpenTofu reads only these.
	tofu []versionRule
}

type versionRule struct {
	at                    hcl.Range
	argument, constraints string
}

var firstWithOwnRules = version.Must(version.NewVersion("1.12.0"))

func (v *versionRules) read(file configFile) {
	required := rulesIn(blocks(file.body, "terraform"), "required_version")
	if len(required) > 0 && file.isOverride() {
		v.shared = nil
	}
	v.shared = append(v.shared, required...)
	if _, ext := splitConfigName(file.name, true); strings.HasPrefix(ext, ".tofu") {
		v.tofu = append(v.tofu, required...)
	}
	for _, language := range blocks(file.body, "language") {
		v.tofu = append(v.tofu, rulesIn(blocks(language.Body, "compatible_with"), "opentofu")...)
	}
}

func rulesIn(holders hcl.Blocks, argument string) (rules []versionRule) {
	for _, block := range holders {
		if expr := attribute(block.Body, argument); expr != nil {
			rules = append(rules, versionRule{at: expr.Range(), argument: argument, constraints: text(expr)})
		}
	}
	return rules
}

// CheckVersion fails if the engine that the module was loaded for would refuse it for
// its version. The product is that engine's name, for the message. What cannot be
// read as a version or a constraint is left to the engine.
func (m *Module) CheckVersion(product, engineVersion string) error {
	running, err := version.NewVersion(engineVersion)
	if err != nil {
		return nil //nolint:nilerr // The engine knows its own version.
	}
	running = running.Core() // Both engines count a prerelease as its release.
	rules := m.versions.shared
	if m.tofu && running.GreaterThanOrEqual(firstWithOwnRules) {
		rules = m.versions.tofu
	}
	for _, rule := range rules {
		if len(rule.constraints) > longestWord {
			return errors.New(place(rule.at, rule.argument+" has "+moreThan(longestWord, "characters")))
		}
		constraints, err := version.NewConstraint(rule.constraints)
		found := place(rule.at, fmt.Sprintf("%s is %q", rule.argument, rule.constraints))
		switch {
		case err != nil:
		case slices.ContainsFunc(constraints, (*version.Constraint).Prerelease):
			return fmt.Errorf("%s, but %s takes no prerelease there; name the release instead", found, product)
		case !constraints.Check(running):
			return fmt.Errorf("%s, which %s %s does not meet; use a version that does, or change the constraint", found, product, engineVersion)
		}
	}
	return nil
}

package tfdeploy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/state"
)

// A manifest is what a sealed plan is bound to, and what it says that it does.
// It is a stored format: members may be added, but not changed.
type manifest struct {
	// Salt keeps the digest, which is public, from confirming a guess at a secret.
	Salt        string         `json:"salt"`
	Application string         `json:"application"`
	Environment string         `json:"environment"`
	Tenant      string         `json:"tenant,omitempty"`
	Name        string         `json:"artifact_name"`
	Version     string         `json:"artifact_version"`
	SHA256      string         `json:"artifact_sha256"`
	Engine      string         `json:"engine"`
	Created     time.Time      `json:"created"`
	Expires     time.Time      `json:"expires"`
	Providers   []module.Lock  `json:"providers,omitempty"`
	Targets     []sealedTarget `json:"targets"`
	Warnings    []Warning      `json:"warnings,omitempty"`
	// Secrets are those that the plan files hold anyway. They stay hidden at
	// apply, even if they have rotated by then.
	Secrets []string `json:"secrets,omitempty"`
}

type sealedTarget struct {
	Summary TargetResult `json:"summary"`
	// Dir holds the target's files.
	Dir string `json:"dir"`
	// Params has a digest of each flat parameter, once expanded.
	Params map[string]string `json:"params,omitempty"`
	// SecretVars has a digest of each secret value that the plan file holds.
	SecretVars map[string]string `json:"secret_vars,omitempty"`
	StateID    string            `json:"state_id"`
	Base       state.Mark        `json:"base"`
	Providers  []string          `json:"providers,omitempty"`
}

func (c *call) encodeManifest() ([]byte, error) {
	m := &manifest{
		Salt: rand.Text(), Application: c.req.Application, Environment: c.req.Environment, Tenant: c.req.Tenant,
		Name: c.req.Artifact.Name, Version: c.req.Artifact.Version, SHA256: c.artifact.sha256, Engine: c.program.String(),
		Created: time.Now().UTC().Truncate(time.Second), Expires: c.expires.UTC(), Warnings: c.warnings,
	}
	for _, p := range c.providers.all() {
		m.Providers = append(m.Providers, p.Lock)
	}
	for _, r := range c.runs {
		parts, err := state.ValuesInPlan(r.planFile())
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			m.Secrets = append(m.Secrets, c.redactor.Found(part)...)
		}
		m.Targets = append(m.Targets, sealedTarget{
			Summary: r.result, Dir: r.name, Params: digests(r.params.flat()), SecretVars: digests(r.heldSecrets()),
			StateID: r.stateID, Base: r.base, Providers: addressesOf(r.providers),
		})
	}
	m.Secrets = slices.Compact(slices.Sorted(slices.Values(m.Secrets)))
	return json.Marshal(m)
}

// heldSecrets are the secret variables that a plan file holds. An ephemeral one is read anew.
func (r *run) heldSecrets() map[string]string {
	held := maps.Clone(r.secretVars)
	maps.DeleteFunc(held, func(name, _ string) bool {
		variable, declared := r.call.artifact.module.Variables[name]
		return !declared || variable.Ephemeral
	})
	return held
}

func digests(values map[string]string) map[string]string {
	sums := map[string]string{}
	for key, value := range values {
		sums[key] = fmt.Sprintf("%x", sha256.Sum256([]byte(value)))
	}
	return sums
}

// differences lists the keys whose values differ, or that only one side has.
func differences(a, b map[string]string) string {
	keys := slices.Sorted(maps.Keys(merged(a, b)))
	return strings.Join(slices.DeleteFunc(keys, func(key string) bool { return a[key] == b[key] }), ", ")
}

func (m *manifest) describe(digest string) *Sealed {
	var req Request
	part := &Result{Warnings: m.Warnings}
	for _, target := range m.Targets {
		req.Targets, part.Targets = append(req.Targets, Target{Host: target.Summary.Host}), append(part.Targets, target.Summary)
	}
	return &Sealed{
		Digest: digest, Application: m.Application, Environment: m.Environment, Tenant: m.Tenant,
		Artifact: Artifact{Name: m.Name, Version: m.Version, SHA256: m.SHA256},
		Engine:   m.Engine, Created: m.Created, Expires: m.Expires, Result: collect(req, part),
	}
}

func (m *manifest) target(host string) *sealedTarget {
	if i := slices.IndexFunc(m.Targets, func(t sealedTarget) bool { return t.Summary.Host == host }); i >= 0 {
		return &m.Targets[i]
	}
	return nil
}

// checkBindings compares the request with the one that was planned.
func (c *call) checkBindings(context.Context) error {
	m := c.sealed
	for _, binding := range []struct{ what, now, then string }{
		{"application", c.req.Application, m.Application}, {"environment", c.req.Environment, m.Environment},
		{"tenant", c.req.Tenant, m.Tenant}, {"artifact", c.req.Artifact.Name, m.Name}, {"version", c.req.Artifact.Version, m.Version},
		// An artifact that is pinned may come from the cache, and never be hashed.
		{"artifact's sha256", cmp.Or(strings.ToLower(c.req.Artifact.SHA256), m.SHA256), m.SHA256},
	} {
		if binding.now != binding.then {
			return mismatch("the %s is %q, but the plan was made for %q", binding.what, binding.now, binding.then)
		}
	}
	for _, target := range m.Targets {
		r, err := c.find(target.Summary.Host)
		if err != nil {
			return mismatch("the plan has target %q, and the request does not", target.Summary.Host)
		} else if changed := differences(target.Params, digests(r.params.flat())); changed != "" {
			return mismatch("these parameters of target %q differ from the plan's: %s", r.host, changed)
		} else if !filepath.IsLocal(target.Dir) {
			return mismatch("the sealed plan names a directory outside itself")
		}
		r.name = target.Dir
	}
	for _, r := range c.runs {
		if m.target(r.host) == nil {
			return mismatch("the request has target %q, and the plan does not", r.host)
		}
	}
	c.warnings = slices.Clone(m.Warnings)
	return nil
}

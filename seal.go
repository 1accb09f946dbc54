package tfdeploy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/sealed"
)

// Sealed describes a sealed plan to the people who approve it.
type Sealed struct {
	// Digest is "sha256:" and 64 digits. It covers all that decides what is
	// applied, and all that is shown here.
	Digest      string `json:"digest"`
	Application string `json:"application"`
	Environment string `json:"environment"`
	Tenant      string `json:"tenant,omitempty"`
	// Artifact has its hash, and no source.
	Artifact Artifact `json:"artifact"`
	// Engine is its name and version, as in "OpenTofu 1.11.5".
	Engine  string    `json:"engine"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	Result  *Result   `json:"result"`
}

// Seal writes the plan as one encrypted, authenticated stream, and returns the
// digest that people approve. It holds the plan files, the files that planning
// made and the modules as fetched. The plan stays open.
func (p *Plan) Seal(w io.Writer, key Key) (digest string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c, err := p.usable()
	if err = errors.Join(err, key.check()); err != nil {
		return "", err
	}
	encoded, err := c.encodeManifest()
	if err == nil {
		digest, err = sealed.Write(w, key.identity(), encoded, c.plansDir())
	}
	if err != nil {
		return "", unavailable(CodePlanFailed, err, "the sealed plan could not be written")
	}
	return digest, nil
}

// ReadSealed checks a sealed plan from end to end, and describes it. It needs no
// engine, and reads an expired plan too.
func ReadSealed(r io.Reader, key Key) (*Sealed, error) {
	m, digest, err := unseal(r, key, "")
	if err != nil {
		return nil, err
	}
	return m.describe(digest), nil
}

// Open reads a sealed plan, on any machine, for [Deployer.Apply]. The digest is
// the approved one, and the request the one that was planned; credentials may
// have rotated since. Open checks all that the plan is bound to, that no state
// has moved on, and guards every target again. It changes nothing.
//
// The plan is never nil; one that comes with an error holds only its result.
func (d *Deployer) Open(ctx context.Context, req Request, r io.Reader, key Key, digest string) (*Plan, error) {
	c := d.newCall(req, toApply)
	read := func(context.Context) error {
		m, actual, err := unseal(r, key, c.plansDir())
		if err != nil {
			return err
		} else if actual != digest {
			return mismatch("this plan's digest is %s, and not the approved %q", actual, digest)
		}
		c.sealed, c.expires = m, m.Expires
		c.redactor.Add(m.Secrets...)
		return nil
	}
	restore := func(ctx context.Context) error { return c.each(ctx, c.runs, (*run).restore) }
	return c.intoPlan(c.do(ctx, "open", c.validate, c.makeDir, read, c.checkExpiry, c.checkBindings, c.prepare, restore))
}

func unseal(r io.Reader, key Key, dir string) (*manifest, string, error) {
	if err := key.check(); err != nil {
		return nil, "", err
	}
	encoded, digest, err := sealed.Read(r, key.identity(), dir)
	for _, fault := range []error{sealed.ErrNotSealed, sealed.ErrWrongKey, sealed.ErrDamaged, sealed.ErrVersion} {
		if errors.Is(err, fault) {
			return nil, "", newError(CodePlanMismatch, "%v; nothing was applied", err)
		}
	}
	if err != nil {
		return nil, "", unavailable(CodePlanFailed, err, "the sealed plan could not be read")
	}
	m := new(manifest)
	if json.Unmarshal(encoded, m) != nil {
		return nil, "", mismatch("the sealed plan's manifest cannot be read")
	}
	return m, digest, nil
}

func mismatch(format string, args ...any) *Error {
	return newError(CodePlanMismatch, format+"; nothing was applied\napply the plan as it was approved, or plan again", args...)
}

package tfdeploy

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/backend"
	"github.com/manent-deployer/tfdeploy/internal/fetch"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/store"
)

const defaultDownloadBytes = 1 << 30

// ArtifactLimits bound an artifact, and are enforced while it streams.
type ArtifactLimits struct {
	// DownloadBytes defaults to 1 GiB.
	DownloadBytes int64
	// UnpackedBytes defaults to 1 GiB.
	UnpackedBytes int64
	// Entries counts files, links and directories, and defaults to 100,000.
	Entries int
}

// An ArtifactCredential authenticates downloads. It never follows a redirect to another host.
type ArtifactCredential struct {
	// Prefix is the URL below which it is used. The longest that matches wins.
	Prefix string
	// Username selects basic authentication. Without one, the secret is a bearer token.
	Username string
	// Secret names the password or token.
	Secret string
}

// WithArtifactTypes sets the artifact types that are accepted. The default is "terraform".
func WithArtifactTypes(types ...string) Option {
	return func(s *settings) error {
		s.artifactTypes = slices.Clone(types)
		return require(len(types) > 0 && !slices.Contains(types, ""), "artifact_types must name at least one type, and no empty one")
	}
}

// WithArtifactLimits changes the limits. A field that is zero has its default.
func WithArtifactLimits(limits ArtifactLimits) Option {
	return func(s *settings) error {
		s.limits = limits
		return require(min(limits.DownloadBytes, limits.UnpackedBytes, int64(limits.Entries)) >= 0, "an artifact limit is negative")
	}
}

// WithArtifactCredentials sets the credentials for downloads. By default there are none.
func WithArtifactCredentials(credentials ...ArtifactCredential) Option {
	return func(s *settings) error {
		s.credentials = slices.SortedStableFunc(slices.Values(credentials), func(a, b ArtifactCredential) int {
			return len(b.Prefix) - len(a.Prefix)
		})
		return require(!slices.ContainsFunc(credentials, func(c ArtifactCredential) bool {
			return !fetch.IsRemote(c.Prefix) || c.Secret == ""
		}), "each artifact credential needs an http or https prefix, and the name of a secret")
	}
}

// WithHTTPClient sets the client that downloads artifacts. The default follows
// the host's proxy and certificate settings.
func WithHTTPClient(client *http.Client) Option {
	return func(s *settings) error { s.httpClient = client; return nil }
}

// ArtifactSHA256 fetches and checks a request's artifact, and returns its hash.
// With that in [Artifact.SHA256], later calls get the same bytes or fail.
func (d *Deployer) ArtifactSHA256(ctx context.Context, req Request) (string, error) {
	c := d.newCall(req, toWatch)
	defer c.close()
	if _, err := c.do(ctx, "fetch", c.validate, c.makeDir, c.fetchArtifact); err != nil {
		return "", err
	}
	return c.artifact.sha256, nil
}

// An artifact is unpacked in the cache, from where each run copies it.
type artifact struct {
	entry  *store.Entry
	sha256 string
	// moduleDir is the root module's place in it.
	moduleDir string
	module    *module.Module
	locks     []module.Lock
	hasLocks  bool
}

func (a *artifact) modulePath() string { return filepath.Join(a.entry.Dir, a.moduleDir) }

func (c *call) fetchArtifact(ctx context.Context) (err error) {
	c.enter(ctx, PhaseFetch)
	a := &c.artifact
	if err := c.unpack(ctx); err != nil {
		return err
	}
	if a.moduleDir, err = module.Find(a.entry.Dir, c.req.Params.ModuleDir); err != nil {
		return c.invalidArtifact("%v", err)
	}
	a.locks, err = module.ReadLocks(filepath.Join(a.modulePath(), module.LockFile))
	switch a.hasLocks = err == nil; {
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return newError(CodeLockFile, "the lock file cannot be read: %v\ndelete it, and write it anew with the engine's `providers lock`", err)
	case err != nil && !c.req.Params.AllowMissingLockFile:
		return c.invalidArtifact("it has no %s, so nothing pins its providers. Usually either\n"+
			"  it was packed with `tar *`, which skips dot files: use `tar -czf FILE .`, or\n"+
			"  the module has no providers, so init wrote none: add an empty one.\n"+
			"`tfdeploy pack` sees to both; require_lock_file=false accepts the risk", module.LockFile)
	}
	return nil
}

func (c *call) unpack(ctx context.Context) (err error) {
	a, source, pinned := &c.artifact, c.req.Artifact.Source, strings.ToLower(c.req.Artifact.SHA256)
	c.redactor.Add(backend.CredentialsIn(source)...)
	limits := archive.Limits{Bytes: c.limits.UnpackedBytes, Entries: c.limits.Entries}
	key := func(sum string) string { return fmt.Sprint("artifact ", sum, limits) }
	if pinned != "" && fetch.IsRemote(source) {
		if entry, ok := c.cache.Lookup(key(pinned)); ok {
			a.entry, a.sha256 = entry, pinned
			return nil
		}
	}

	path := filepath.Join(c.dir.Path, "artifact.tgz")
	defer os.Remove(path)
	if a.sha256, err = c.download(ctx, path); err != nil {
		return err
	}
	if pinned != "" && pinned != a.sha256 {
		return c.invalidArtifact("its sha256 is %s, and not the expected %s", a.sha256, pinned)
	}
	if c.sealed != nil && c.sealed.SHA256 != a.sha256 {
		return mismatch("the artifact's sha256 is %s, but the plan was made from %s", a.sha256, c.sealed.SHA256)
	}
	a.entry, err = c.cache.Get(ctx, key(a.sha256), func(dir string) error { return c.extract(ctx, path, dir, limits) })
	return err
}

func (c *call) download(ctx context.Context, path string) (sha256 string, err error) {
	source := c.req.Artifact.Source
	authorization, err := c.authorization(ctx, source)
	if err != nil {
		return "", err
	}
	options := fetch.Options{
		Client:        c.httpClient,
		MaxBytes:      cmp.Or(c.limits.DownloadBytes, defaultDownloadBytes),
		Authorization: authorization,
	}
	if fetch.IsRemote(source) {
		options.Progress = func(done, total int64) { c.emit(Event{Kind: EventDownload, Bytes: done, TotalBytes: total}) }
	}
	sha256, err = fetch.To(ctx, source, path, options)
	if errors.Is(err, fetch.ErrTooLarge) {
		return "", c.invalidArtifact("%v; pack less, or raise artifact_limits.download", err)
	} else if err != nil {
		return "", orStopped(ctx, unavailable(CodeArtifactUnavailable, err, "the artifact could not be fetched"))
	}
	return sha256, nil
}

func (c *call) authorization(ctx context.Context, source string) (header string, err error) {
	i := slices.IndexFunc(c.credentials, func(c ArtifactCredential) bool { return fetch.Under(source, c.Prefix) })
	if i < 0 {
		return "", nil
	}
	secret, err := c.secret(ctx, c.credentials[i].Secret)
	secret = strings.TrimRight(secret, "\r\n") // A file's last newline cannot be meant for a header.
	if user := c.credentials[i].Username; user != "" {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret)), err
	}
	return "Bearer " + secret, err
}

func (c *call) extract(ctx context.Context, path, dir string, limits archive.Limits) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = archive.Extract(ctx, file, dir, limits)
	if fault, ok := errors.AsType[*archive.Error](err); ok {
		return c.invalidArtifact("%v", fault)
	} else if err != nil {
		return err
	}
	states, err := module.StateFiles(dir)
	if len(states) > 0 {
		return c.invalidArtifact("it holds state, in %s; move that to the backend, and pack without it", strings.Join(states, ", "))
	}
	return err
}

// inspectModule reads the root module, and refuses one whose state would be lost.
func (c *call) inspectModule(context.Context) (err error) {
	a := &c.artifact
	if a.module, err = module.Load(a.modulePath(), c.program.IsTofu()); err != nil {
		return c.invalidArtifact("%v", err)
	}
	c.hideStructures()
	if c.backend != nil {
		return nil
	}
	switch kind := a.module.Backend; kind {
	case "", "local", "inmem":
		found := ""
		if kind != "" { // It may be in an override file that was packed by mistake.
			found = fmt.Sprintf(" (%s sets %q)", a.module.BackendFile, kind)
		}
		return c.invalidArtifact("its module has no remote backend%s, so its state would be deleted with the work directory; "+
			`give it a block such as backend "s3" {}, or keep states on this machine with local_state_dir (LocalBackend)`, found)
	case "cloud", "remote":
		return c.invalidArtifact("its module uses the %s backend, which plans and applies elsewhere, out of the guard's sight; "+
			"use one that only stores state", kind)
	}
	return nil
}

func (c *call) invalidArtifact(format string, args ...any) *Error {
	return newError(CodeInvalidArtifact, "artifact %s %s is refused: %s", c.req.Artifact.Name, c.req.Artifact.Version, fmt.Sprintf(format, args...))
}

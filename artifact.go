package tfdeploy

import (
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/access"
	"github.com/manent-deployer/tfdeploy/internal/archive"
	"github.com/manent-deployer/tfdeploy/internal/bundle"
	"github.com/manent-deployer/tfdeploy/internal/fetch"
	"github.com/manent-deployer/tfdeploy/internal/spec"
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
func (d *Deployer) ArtifactSHA256(ctx context.Context, req Request) (sha256 string, err error) {
	_, err = d.newCall("fetch", req).run(ctx, func(ctx context.Context, c *call) error {
		valid, err := c.validate(ctx)
		if err != nil {
			return err
		}
		ctx, round := access.NewRound(ctx, c.sources())
		artifact, err := c.unpack(ctx, valid.Artifact, round, access.Inherit(ctx, c.inheritEnv))
		sha256 = artifact.SHA256
		return err
	})
	return sha256, err
}

// unpack first packs a source that is a directory, with env for its remote modules.
func (c *call) unpack(ctx context.Context, wanted spec.Artifact, round *access.Round, env map[string]string) (bundle.Artifact, error) {
	site, err := c.openSite()
	if err == nil {
		wanted.Source, err = c.packSource(ctx, wanted, env)
	}
	if err != nil {
		return bundle.Artifact{}, err
	}
	return bundle.Unpack(ctx, site, wanted, bundle.Download{
		Options:       fetch.Options{Client: c.httpClient, HasSHA256: wanted.SHA256 != "", MaxBytes: cmp.Or(c.limits.DownloadBytes, defaultDownloadBytes)},
		Limits:        c.limits.ofArchive(),
		Authorization: func(ctx context.Context) (string, error) { return authorization(ctx, c.credentials, wanted, round) },
	})
}

func (l ArtifactLimits) ofArchive() archive.Limits {
	return archive.Limits{Bytes: l.UnpackedBytes, Entries: l.Entries}
}

func authorization(ctx context.Context, credentials []ArtifactCredential, wanted spec.Artifact, round *access.Round) (header string, err error) {
	i := slices.IndexFunc(credentials, func(c ArtifactCredential) bool { return fetch.Under(wanted.Source, c.Prefix) })
	if i < 0 {
		return "", nil
	}
	secret, err := round.Secret(ctx, credentials[i].Secret, "the artifact's credential", wanted.Timeout)
	secret = strings.TrimRight(secret, "\r\n") // A file's last newline cannot be meant for a header.
	if user := credentials[i].Username; user != "" {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret)), err
	}
	return "Bearer " + secret, err
}

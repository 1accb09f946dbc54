package manent

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// recordFormat is the version of the directory of approved plans.
const recordFormat = 1

// A releaseKey is what finds a dry-run's plans. A deployment's ID cannot: a dry-run has its own.
type releaseKey struct {
	Tenant, Application, Environment string
	Artifact, Version, SHA256        string
	Params                           map[string]string
}

// A slot is the place of one target's plan, named RELEASE-HOST by two hashes.
type slot string

func (k releaseKey) slot(host string) slot {
	parts := []string{k.Tenant, k.Application, k.Environment, k.Artifact, k.Version, k.SHA256}
	for _, name := range slices.Sorted(maps.Keys(k.Params)) {
		parts = append(parts, name, k.Params[name])
	}
	return slot(hash(parts...) + "-" + hash(host))
}

func (s slot) release() string {
	release, _, _ := strings.Cut(string(s), "-")
	return release
}

func hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// A record says what a slot holds: an unused plan, a contest of several, or the memory of a used one.
type record struct {
	Format  int       `json:"format"`
	Expires time.Time `json:"expires"`
	// Digest is set while there is a sealed plan.
	Digest string `json:"digest,omitempty"`
	// Changes is the fingerprint of what a deploy may be about to apply.
	Changes string `json:"changes,omitempty"`
	// Contested says that unused dry-runs differ in their changes.
	Contested bool `json:"contested,omitempty"`
	// Protected are the patterns of protect that matched in the dry-run's batch.
	Protected []string `json:"protected,omitempty"`
}

// decodeRecord refuses what it does not know, which might forbid a deploy.
func decodeRecord(text []byte) (r record, known bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&r)
	return r, err == nil && r.Format == recordFormat
}

func (r record) expired() bool { return time.Now().After(r.Expires) }

// rivals reports whether an approver may have seen something else than a later plan.
func (r record) rivals(later record) bool {
	return r.Contested || r.Changes != "" && r.Changes != later.Changes
}

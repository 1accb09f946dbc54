package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const defaultWorkspace = "default"

// ID is a digest of where the engine keeps a workspace's state: the server and
// the name of the object there. It holds no credential, and does not change when
// one does. tofu is false for Terraform.
//
// IDs are stored, so a change to them needs a migration, as [Config.FormerID] is.
func (c Config) ID(tofu bool, env map[string]string, workspace string) string {
	locate := locateUnknown
	if kind, known := kinds[c.Type]; known {
		locate = kind.locate
	}
	in := inputs{settings: c.Settings, env: env, tofu: tofu, workspace: cmp.Or(workspace, defaultWorkspace)}
	// The version keeps every ID apart from every former one.
	return digest(append([]string{"version 2", c.Type}, locate(in)...))
}

func digest(parts []string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

// inputs are all that a backend goes by.
type inputs struct {
	settings, env map[string]string
	tofu          bool
	workspace     string
}

// setting returns a setting, even an empty one, or else the first fallback that is not empty.
func (in inputs) setting(key string, fallbacks ...string) string {
	if value, set := in.settings[key]; set {
		return value
	}
	return cmp.Or(fallbacks...)
}

// engineSetting is setting for the backends in which Terraform takes an empty
// value for a missing one, and OpenTofu does not.
func (in inputs) engineSetting(key string, fallbacks ...string) string {
	if in.tofu {
		return in.setting(key, fallbacks...)
	}
	return cmp.Or(in.settings[key], cmp.Or(fallbacks...))
}

// locateUnknown counts every setting that may be part of an address.
func locateUnknown(in inputs) []string {
	parts := []string{in.workspace}
	for _, key := range slices.Sorted(maps.Keys(in.settings)) {
		if !loginSetting.MatchString(key) {
			parts = append(parts, key, withoutLogin(in.settings[key]))
		}
	}
	return parts
}

func withoutLogin(value string) string {
	if strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://") {
		return parseAddress(value).String()
	}
	return value
}

// Package backend knows which of a backend's settings say where a state lives,
// and which are credentials.
package backend

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Config is a backend with flat settings, in which dotted keys nest.
type Config struct {
	Type     string
	Settings map[string]string
}

// A place is one part of a state's address. The first of its sources that is
// set gives its value: settings are in lower case, environment variables in upper.
type place struct {
	sources  []string
	fallback string
}

func from(sources ...string) place { return place{sources: sources} }

func (p place) or(fallback string) place { return place{p.sources, fallback} }

// places is part of the stored formats, since it decides identities. Settings
// that tune a backend are left out, or changing one would unblock a state.
var places = map[string][]place{
	"local": {from("path"), from("workspace_dir")},
	"http":  {from("address", "TF_HTTP_ADDRESS")},
	"pg": {
		from("conn_str", "PG_CONN_STR"), from("PGHOST"), from("PGPORT"), from("PGDATABASE"),
		from("schema_name", "PG_SCHEMA_NAME").or("terraform_remote_state"), from("table_name", "PG_TABLE_NAME").or("states"),
	},
	"s3": {
		from("bucket"), from("key"), from("workspace_key_prefix").or("env:"),
		from("endpoints.s3", "endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"),
	},
	"gcs": {
		from("bucket"), from("prefix"),
		from("storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT", "STORAGE_EMULATOR_HOST"),
	},
	"azurerm": {from("storage_account_name"), from("container_name"), from("key"), from("environment", "ARM_ENVIRONMENT").or("public")},
	"consul":  {from("path"), from("address", "CONSUL_HTTP_ADDR"), from("datacenter"), from("CONSUL_NAMESPACE")},
	"kubernetes": {
		from("secret_suffix"), from("namespace", "KUBE_NAMESPACE").or("default"), from("host", "KUBE_HOST"),
		from("config_path", "KUBE_CONFIG_PATH"), from("config_context", "KUBE_CTX"),
	},
}

var credentialKey = regexp.MustCompile(`(?i)password|token$|secret$|secret_(key|id)$|access_key$|credentials$|encryption_key$|` +
	`private_key(_pem)?$|client_key$|client_certificate$|customer_key$|http_auth$|^headers(\.|$)`)

// IsCredential reports whether a setting's whole value is a secret.
func IsCredential(key string) bool { return credentialKey.MatchString(key) }

// IsText reports whether a setting is a string even if it looks like an object,
// as a Google credential does.
func IsText(key string) bool { return key != "headers" && IsCredential(key) }

// Identity is a digest of where a state lives. It holds no credential, and
// does not change when one does. Without a Type it is only good for comparing
// targets of the same module.
func (c Config) Identity(env map[string]string, workspace string) string {
	if workspace == "default" { // Its state is at the key itself, whatever the prefix.
		c.Settings = maps.Clone(c.Settings)
		delete(c.Settings, "workspace_key_prefix")
	}
	parts := []string{c.Type, workspace}
	known, ok := places[c.Type]
	if !ok {
		known = c.guessPlaces()
	}
	for _, p := range known {
		value := p.fallback
		for _, source := range slices.Backward(p.sources) {
			if source == strings.ToUpper(source) && env[source] != "" {
				value = env[source]
			} else if c.Settings[source] != "" {
				value = c.Settings[source]
			}
		}
		parts = append(parts, p.sources[0], withoutCredentials(value))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// guessPlaces takes all that may be part of an address.
func (c Config) guessPlaces() []place {
	var names []string
	for key, value := range c.Settings {
		if value != "" && !IsCredential(key) && key != "username" {
			names = append(names, key)
		}
	}
	if c.Type == "" {
		for p := range maps.Values(places) {
			for _, p := range p {
				names = append(names, p.sources...)
			}
		}
	}
	slices.Sort(names)
	var guessed []place
	for _, name := range slices.Compact(names) {
		guessed = append(guessed, from(name))
	}
	return guessed
}

// LockAdvice says how to turn locking on, if it is off.
func (c Config) LockAdvice(env map[string]string) string {
	on := func(key string) bool { return c.Settings[key] == "true" }
	switch {
	case c.Type == "s3" && !on("use_lockfile") && c.Settings["dynamodb_table"] == "":
		return "set backend.use_lockfile to true"
	case c.Type == "http" && c.Settings["lock_address"] == "" && env["TF_HTTP_LOCK_ADDRESS"] == "":
		return "set backend.lock_address and backend.unlock_address"
	case c.Type == "consul" && c.Settings["lock"] == "false":
		return "set backend.lock to true"
	}
	return ""
}

// NeverUnlocks reports whether the engine would take the state's lock, and keep it.
func (c Config) NeverUnlocks(env map[string]string) bool {
	return c.Type == "http" && c.LockAdvice(env) == "" && c.Settings["unlock_address"] == "" && env["TF_HTTP_UNLOCK_ADDRESS"] == ""
}

// Initialized reads the backend that init recorded in its data directory. This
// is the module's block and the parameters as the engine itself merged them.
func Initialized(path string) (Config, []byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, nil, err
	}
	var file struct {
		Backend struct {
			Type   string          `json:"type"`
			Config json.RawMessage `json:"config"`
		} `json:"backend"`
	}
	if json.Unmarshal(data, &file) != nil || file.Backend.Type == "" {
		return Config{}, nil, errors.New("init recorded no backend")
	}
	config := Config{Type: file.Backend.Type, Settings: map[string]string{}}
	config.flatten("", file.Backend.Config)
	return config, data, nil
}

func (c Config) flatten(key string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var text string
	switch {
	case json.Unmarshal(value, &object) == nil: // null too, which adds nothing
		for name, member := range object {
			c.flatten(strings.TrimPrefix(key+"."+name, "."), member)
		}
	case json.Unmarshal(value, &list) == nil:
		for i, element := range list {
			c.flatten(key+"."+strconv.Itoa(i), element)
		}
	case json.Unmarshal(value, &text) == nil:
		c.Settings[key] = text
	default:
		c.Settings[key] = string(value)
	}
}

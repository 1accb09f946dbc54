package backend

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type values = map[string]string

// A spelling is one way to name a state.
type spelling struct{ settings, env values }

// The digests name directories and are stored in sealed plans and durable
// records. One that changes unblocks a state, so never update them.
var identities = []struct {
	backend, digest string
	spellings       []spelling
}{
	{"local", "157e0360b6927ac127fd2f99124b22ac", []spelling{{settings: values{"path": "/states/a.tfstate", "workspace_dir": "/states/workspaces"}}}},
	{"http", "7dc9bdf725df953bb9d693ae519bde6e", []spelling{
		{settings: values{"address": "https://states.example/a?team=web"}},
		{settings: values{"address": "https://me:pw@States.Example/a?token=1&team=web", "password": "pw", "retry_max": "9"}},
		{env: values{"TF_HTTP_ADDRESS": "https://states.example/a?team=web", "TF_HTTP_PASSWORD": "pw"}},
		{values{"address": "https://states.example/a?team=web"}, values{"TF_HTTP_ADDRESS": "https://overruled.example"}},
	}},
	{"pg", "8008595b2c304e231a9c1000beabdffd", []spelling{
		{settings: values{"conn_str": "postgres://db.example/states"}},
		{env: values{"PG_CONN_STR": "postgresql://me:p%40ss@db.example:5432/states?sslmode=require", "PGPASSWORD": "pw"}},
		{settings: values{"conn_str": `user=me password='a \'b' dbname=states host = db.example`, "schema_name": "terraform_remote_state"}},
	}},
	{"s3", "f90371e789694d0e3008ed7b7e55fecc", []spelling{
		{settings: values{"bucket": "states", "key": "a"}},
		{settings: values{"bucket": "states", "key": "a", "workspace_key_prefix": "unused"}},
		{values{"bucket": "states", "key": "a", "secret_key": "s", "assume_role.role_arn": "r", "use_lockfile": "true"}, values{"AWS_PROFILE": "p"}},
	}},
	{"s3", "aa39d1cbcee0a4d0377fad38691b8fe3", []spelling{
		{settings: values{"bucket": "states", "key": "a", "endpoints.s3": "https://s3.example"}},
		{values{"bucket": "states", "key": "a"}, values{"AWS_ENDPOINT_URL": "https://s3.example"}},
	}},
	{"gcs", "19b496a62145ca6004c08f1b87e21c3c", []spelling{
		{settings: values{"bucket": "states", "prefix": "a"}},
		{settings: values{"bucket": "states", "prefix": "a", "credentials": "{}"}},
	}},
	{"azurerm", "137f66621b45f486f9d4557f06572965", []spelling{
		{settings: values{"storage_account_name": "acme", "container_name": "states", "key": "a"}},
		{values{"storage_account_name": "acme", "container_name": "states", "key": "a", "sas_token": "t"}, values{"ARM_ENVIRONMENT": "public"}},
	}},
	{"consul", "4a9ca5db52faaaedc835c482d3e67b49", []spelling{
		{settings: values{"address": "consul.example:8500", "path": "a"}},
		{values{"path": "a", "access_token": "t"}, values{"CONSUL_HTTP_ADDR": "consul.example:8500"}},
	}},
	{"kubernetes", "3866de41bf1ab286d6e9ead2063221f3", []spelling{
		{settings: values{"secret_suffix": "a"}},
		{settings: values{"secret_suffix": "a", "namespace": "default", "token": "t"}},
	}},
	{"oss", "800c3a92d9f00b2536d641d579a6e5a5", []spelling{
		{settings: values{"bucket": "states", "key": "a"}},
		{settings: values{"bucket": "states", "key": "a", "access_key": "k", "secret_key": "s", "security_token": "t"}},
	}},
}

func TestIdentitiesNeverChange(t *testing.T) {
	for _, test := range identities {
		for _, s := range test.spellings {
			if got := (Config{test.backend, s.settings}).Identity(s.env, "default"); got != test.digest {
				t.Errorf("%s %v has the identity %s, want %s", test.backend, s, got, test.digest)
			}
		}
	}
}

func TestEveryPartOfAnAddressCounts(t *testing.T) {
	for _, test := range identities {
		plainest := test.spellings[0].settings
		if (Config{test.backend, plainest}).Identity(nil, "blue") == test.digest {
			t.Errorf("%s ignores the workspace", test.backend)
		}
		for key := range plainest {
			moved := maps.Clone(plainest)
			moved[key] += "2"
			if (Config{test.backend, moved}).Identity(nil, "default") == test.digest {
				t.Errorf("%s ignores %s", test.backend, key)
			}
		}
	}
}

func TestAPrefixCountsForANamedWorkspace(t *testing.T) {
	under := func(prefix string) string {
		return Config{"s3", values{"workspace_key_prefix": prefix}}.Identity(nil, "blue")
	}
	if under("a") == under("b") {
		t.Error("s3 ignores workspace_key_prefix")
	}
}

func TestLockAdvice(t *testing.T) {
	for _, test := range []struct {
		backend string
		spelling
		locks bool
	}{
		{"s3", spelling{}, false},
		{"s3", spelling{settings: values{"use_lockfile": "true"}}, true},
		{"s3", spelling{settings: values{"dynamodb_table": "locks"}}, true},
		{"http", spelling{}, false},
		{"http", spelling{env: values{"TF_HTTP_LOCK_ADDRESS": "https://states.example"}}, true},
		{"consul", spelling{settings: values{"lock": "false"}}, false},
		{"pg", spelling{}, true},
	} {
		if advice := (Config{test.backend, test.settings}).LockAdvice(test.env); (advice == "") != test.locks {
			t.Errorf("%v gets the advice %q", test, advice)
		}
	}
}

func TestInitializedFlattensWhatInitRecorded(t *testing.T) {
	read := func(text string) (Config, error) {
		path := filepath.Join(t.TempDir(), "terraform.tfstate")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, _, err := Initialized(path)
		return config, err
	}
	got, err := read(`{"backend": {"type": "s3", "config": {"key": "a", "acl": null, "encrypt": true, "endpoints": {"s3": "e"}, "ids": ["1"]}}}`)
	want := Config{"s3", values{"key": "a", "encrypt": "true", "endpoints.s3": "e", "ids.0": "1"}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := read(`{"backend": {"ty`); err == nil {
		t.Error("a file that was cut short was accepted")
	}
}

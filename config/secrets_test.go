package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func TestAPastedValueIsNeverEchoed(t *testing.T) {
	t.Parallel()
	places := []string{
		"params:\n  env.PASSWORD: %s",
		"params: {secret_var.password: %s}",
		"secrets:\n- name: db\n  ref: %s",
		"secrets: [{name: db, ref: %s}]",
		"secrets: [{name: %s}]",
		"secrets: [{name: db, value: %s}]",
		"secrets: {db: %s}",
		"secrets: [%s]",
	}
	values := []string{
		"hunter2", "postgres://me:hunter2@db/x", "a,hunter2", "a,hunter2,hunter2", "*hunter2", "&hunter2", "!hunter2", "!hunter2 a", "!!int hunter2",
		"|hunter2", "@hunter2", "%hunter2", "'hunter2", `"\hunter2"`, "a: hunter2", "{hunter2}", "[hunter2", `{"key": "hunter2"}`,
		"-----BEGIN KEY-----\nhunter2\n-----END KEY-----",
	}
	for _, place := range places {
		for _, value := range values {
			content := "targets: [{host: a}]\n" + fmt.Sprintf(place, value)
			r, err := Load(filesWith(t, testkit.Files{"env.yml": content}))
			if err = errors.Join(err, r.CheckSecrets()); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q gives %v", content, err)
			}
		}
	}
	if _, err := ReadKey("AGE-SECRET-KEY-1HUNTER2"); err == nil || strings.Contains(err.Error(), "HUNTER2") {
		t.Errorf("a key in place of its file gives %v", err)
	}
}

func TestCheckSecrets(t *testing.T) {
	t.Parallel()
	r, err := Load(filesWith(t, testkit.Files{
		"deploy.yml": strings.Replace(shopDescriptor, "web.tgz", "'https://files.test/web.tgz'", 1),
		"config.yml": "artifact_credentials: [{prefix: 'https://other.test/', secret: a}, {prefix: 'https://files.test/', secret: token}]",
		"env.yml": `
targets: [{host: a}, {host: b}]
params: {workspace: "{host}", env.KEY: "key-{host}", env.FINE: database, secret_var.password: databse}
secrets: [{name: key-a, ref: "env:A"}, {name: database, ref: "env:B"}]`,
	}))
	must(t, err)
	const undefined = " names no secret under the environment's secrets; "
	want := []string{
		"secret_var.password" + undefined + `did you mean "database"?`,
		"b: env.KEY" + undefined + "add one for this target",
		"artifact_credentials[1].secret" + undefined + "it takes a secret's name, never its value; add {name: NAME, ref: REFERENCE} there",
	}
	if diff := cmp.Diff(want, listed(r.CheckSecrets())); diff != "" || tfdeploy.Errors(r.CheckSecrets())[0].Code != tfdeploy.CodeSecretUnavailable {
		t.Errorf("%v %s", r.CheckSecrets(), diff)
	}
}

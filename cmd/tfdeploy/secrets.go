package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/mistake"
	"github.com/manent-deployer/tfdeploy/internal/placeholder"
	"github.com/manent-deployer/tfdeploy/secrets"
	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

// secretRefs maps the names of the secrets in the file at path to their references.
func secretRefs(path string, list []secretRef, wrong *mistakes) map[string]string {
	refs := map[string]string{}
	for _, secret := range list {
		if _, repeated := refs[secret.Name]; repeated {
			wrong.Add("%s: the secret %q is defined twice", path, secret.Name)
		}
		if file, ok := strings.CutPrefix(secret.Ref, "file:"); ok {
			secret.Ref = "file:" + locate(path, file)
		}
		refs[secret.Name] = secret.Ref
	}
	return refs
}

// secretResolver reads env:, file: and vault: references. Vault is set up by its own variables.
func secretResolver(refs map[string]string) (tfdeploy.SecretResolver, error) {
	source, err := vault.New(vault.Config{})
	if err != nil {
		return nil, err
	}
	return secrets.New(refs, secrets.WithScheme("vault", source))
}

// undefinedSecrets finds the names that no secret has. They fail only the calls that need them.
func (r *release) undefinedSecrets() (undefined mistake.List) {
	check := func(user, name string) {
		if _, defined := r.secrets[name]; !defined && name != "" {
			undefined.Add("%s names the secret %q, which is not under the environment's secrets; %s", user, name, suggestKey(name, r.secrets))
		}
	}
	req := r.request
	checkAll := func(prefix string, names map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(names)) {
			for _, t := range req.Targets {
				values := placeholder.Values{
					Host: t.Host, Application: req.Application, Artifact: req.Artifact.Name,
					Environment: req.Environment, Tenant: req.Tenant, Labels: t.Labels,
				}
				if name, err := placeholder.Expand(names[key], values.Lookup); err == nil { // Validate reports the rest.
					check(prefix+key, name)
				}
			}
		}
	}
	checkAll("secret_var.", req.Params.SecretVars)
	checkAll("env.", req.Params.SecretEnv)
	for _, credential := range r.config.ArtifactCredentials {
		if strings.HasPrefix(req.Artifact.Source, credential.Prefix) {
			check("artifact_credentials for "+credential.Prefix, credential.Secret)
		}
	}
	return undefined
}

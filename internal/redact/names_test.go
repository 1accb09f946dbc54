package redact

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

const secretNames = `
	AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_SSE_CUSTOMER_KEY AWS_CONTAINER_AUTHORIZATION_TOKEN AWS_BEARER_TOKEN_BEDROCK
	ARM_CLIENT_SECRET ARM_ACCESS_KEY ARM_SAS_TOKEN ARM_OIDC_TOKEN ARM_CLIENT_CERTIFICATE ARM_CLIENT_CERTIFICATE_PASSWORD
	AZURE_STORAGE_KEY AZURE_STORAGE_CONNECTION_STRING AZDO_PERSONAL_ACCESS_TOKEN AZURE_DEVOPS_EXT_PAT SYSTEM_ACCESSTOKEN
	GOOGLE_CREDENTIALS GOOGLE_BACKEND_CREDENTIALS GOOGLE_OAUTH_ACCESS_TOKEN GOOGLE_CLOUD_KEYFILE_JSON GOOGLE_ENCRYPTION_KEY GCP_SA_KEY
	ALICLOUD_SECRET_KEY ALIBABA_CLOUD_ACCESS_KEY_SECRET TENCENTCLOUD_SECRET_ID OCI_PRIVATE_KEY IC_API_KEY SCW_SECRET_KEY
	CLOUDFLARE_API_KEY CLOUDFLARE_API_TOKEN CLOUDFLARE_API_USER_SERVICE_KEY FASTLY_API_KEY NS1_APIKEY AKAMAI_CLIENT_SECRET
	DD_API_KEY DD_APP_KEY NEW_RELIC_LICENSE_KEY GRAFANA_AUTH PAGERDUTY_TOKEN SENTRY_DSN HONEYCOMB_KEY_SECRET OTEL_EXPORTER_OTLP_HEADERS
	DIGITALOCEAN_TOKEN HCLOUD_TOKEN LINODE_API_KEY OVH_CONSUMER_KEY OS_APPLICATION_CREDENTIAL_SECRET PM_PASS PM_API_TOKEN_SECRET VSPHERE_PASSWORD
	PGPASSWORD MYSQL_PWD REDISCLI_AUTH MONGODB_ATLAS_PRIVATE_KEY SNOWFLAKE_PRIVATE_KEY_PASSPHRASE DB_PW DBPASS SSHPASS DATABASE_DSN
	KUBE_TOKEN KUBE_CLIENT_KEY_DATA KUBE_CONFIG_DATA KUBECONFIG_BASE64 DOCKER_AUTH_CONFIG NPM_CONFIG__AUTH NGROK_AUTHTOKEN TAILSCALE_AUTHKEY
	VAULT_TOKEN VAULT_SECRET_ID CONSUL_HTTP_AUTH SOPS_AGE_KEY OP_SESSION_acme BW_SESSION PKCS12_PASSPHRASE PKCS11_PIN CI_JOB_JWT
	GITHUB_TOKEN GITHUB_APP_PEM_FILE ACTIONS_ID_TOKEN_REQUEST_TOKEN SLACK_WEBHOOK SLACK_WEBHOOK_URL
	TF_TOKEN_app_terraform_io TF_TOKEN_registry_acme_id TF_ENCRYPTION TF_HTTP_PASSWORD TF_HTTP_CLIENT_PRIVATE_KEY_PEM
	DB_PASSWORD_PROD API_KEY_2 SECRET_KEY_BASE SSH_PRIVATE_KEY_B64 NO_REPLY_PASSWORD PUBLIC_API_TOKEN dbPassword
	password token access_key secret_key secret_id sas_token client_secret credentials encryption_key sse_customer_key client_key
	client_certificate client_private_key_pem http_auth headers headers.X-Session assume_role_with_web_identity.web_identity_token`

const publicNames = `
	PWD OLDPWD USER SSH_AUTH_SOCK SSH_ASKPASS GIT_AUTHOR_NAME HTTPS_PROXY NO_PROXY SSL_CERT_FILE CACHE_BYPASS KEYBOARD MONKEY TOKENIZER
	AWS_REGION AWS_PROFILE AWS_ACCESS_KEY_ID AWS_ROLE_SESSION_NAME AWS_WEB_IDENTITY_TOKEN_FILE AWS_SHARED_CREDENTIALS_FILE
	AWS_CONTAINER_CREDENTIALS_RELATIVE_URI ARM_CLIENT_ID ARM_USE_OIDC ARM_OIDC_TOKEN_FILE_PATH ARM_CLIENT_CERTIFICATE_PATH
	ACTIONS_ID_TOKEN_REQUEST_URL GOOGLE_APPLICATION_CREDENTIALS GOOGLE_KMS_ENCRYPTION_KEY OCI_CLI_AUTH OS_AUTH_URL OS_APPLICATION_CREDENTIAL_ID
	PM_API_TOKEN_ID MONGODB_ATLAS_PUBLIC_KEY SSH_PUBLIC_KEY VAULT_SECRET_ID_FILE PGPASSFILE PG_CONN_STR DATABASE_URL KUBE_CTX_AUTH_INFO
	KUBECONFIG KUBE_CONFIG_PATH KEY_VAULT_NAME KEY_NAME SECRET_NAME SECRETS_DIR TOKEN_TTL PASSWORD_LENGTH TF_STATE_KEY MYSQL_ALLOW_EMPTY_PASSWORD
	key bucket conn_str address username auth workspace_key_prefix kms_key_id kms_encryption_key secret_suffix key_file
	skip_credentials_validation shared_credentials_files.0 use_azuread_auth private_key_path client_certificate_pem
	assume_role.session_name assume_role.transitive_tag_keys assume_role.transitive_tag_keys.0 config_context_auth_info`

func TestIsSecretName(t *testing.T) {
	for want, names := range map[bool]string{true: secretNames, false: publicNames} {
		for name := range strings.FieldsSeq(names) {
			if IsSecretName(name) != want {
				t.Errorf("IsSecretName(%q) = %t", name, !want)
			}
		}
	}
}

func TestLooksLikeValue(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			"postgres://tf:pw@db/x", "me:pw@db", "correct horse", "-----BEGIN PRIVATE KEY-----\nabc", `{"type":"service_account"}`,
			"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "123e4567-e89b-12d3-a456-426614174000",
			"9f86d081884c7d65", "c2VjcmV0==", "Summer2024!", "s3cr3t-pw", "xK9mP2vL", strings.Repeat("ab-", 50),
		},
		false: {
			"db", "deployer-key", "pg-{host}", "prod/db/password", "DB_PASSWORD", "dbPassword", "s3-key-2", "route53", "clé",
			"k8s-token", "i18n", "oauth2client", "ec2-ssh", "projects/1234567890/secrets/db", "key-{labels.region}",
		},
	} {
		for _, name := range names {
			if LooksLikeValue(name) != want {
				t.Errorf("LooksLikeValue(%q) = %t", name, !want)
			}
		}
	}
}

func TestCredentialsIn(t *testing.T) {
	for address, want := range map[string][]string{
		"postgres://me:p%40ss@db.example/states":         {"p@ss"},
		"postgres://me:/ab@db.example/states":            {"/ab"},
		"postgres://me:100%@db.example/states":           {"100%"},
		"postgres://me:a/b#c@db.example/states":          {"a/b#c"},
		"postgres:///states?sslpassword=a+b&sslkey=/k":   {"a b"},
		"https://states.example/a?sig=abc&key=prod":      {"abc"},
		"https://s3.example/a?X-Amz-Signature=1&auth=2":  {"1", "2"},
		"https://tok_0123456789abcdefghij@git.example":   {"tok_0123456789abcdefghij"},
		"me:hunter22@proxy.example:3128":                 {"hunter22"},
		`host=db.example password='it\'s two words'`:     {"it's two words"},
		"postgres://a-user-with-a-very-long-name@db/x":   nil,
		"https://me@states.example:8443/a@b?author=me":   nil,
		"https://[::1]:8443/a@b":                         nil,
		"postgres://db:5432?user=deployer@acme.iam":      nil,
		"registry.example/app:1.0@sha256:0123456789abcd": nil,
		"states/a.tfstate":                               nil,
	} {
		if got := CredentialsIn(address); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func FuzzCredentialsIn(f *testing.F) {
	f.Add("p@ss/word?#% '\\")
	f.Fuzz(func(t *testing.T, password string) {
		CredentialsIn(password)
		IsSecretName(password)
		for _, address := range []string{
			"https://" + url.UserPassword("me", password).String() + "@x/a",
			"https://x/a?b=c&token=" + url.QueryEscape(password),
			"host=x password='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password) + "' port=1",
		} {
			if password != "" && !slices.Contains(CredentialsIn(address), password) || !LooksLikeValue(address) {
				t.Fatalf("%q gave %q", address, CredentialsIn(address))
			}
		}
	})
}

// Time must grow with a secret's size, whatever its shape.
func BenchmarkAdd(b *testing.B) {
	const size = 128 << 10
	repeated := func(text string) string { return strings.Repeat(text, size/len(text)) }
	for name, secret := range map[string]string{
		"open braces": repeated("key={"),
		"open quotes": repeated(`key="`),
		"URLs":        repeated("a://b:"),
		"lines":       repeated("name: value\n"),
		"deep JSON":   strings.Repeat(`{"key":[`, 4000) + repeated(`"a",`) + "1" + strings.Repeat("]}", 4000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				new(Redactor).Add(secret)
				CredentialsIn(secret)
			}
		})
	}
}

package backend

import (
	"maps"
	"net/url"
	"strings"
	"testing"
)

// A spelling is one way to name a state.
type spelling struct {
	Config
	env       values
	workspace string
	engines   []bool // whether each is OpenTofu
}

// spell reads "key=value | $VARIABLE=value | @workspace | tofu", of which all parts
// are optional. An engine's name limits the spelling to it.
func spell(backendType, text string) spelling {
	s := spelling{Config{backendType, values{}}, values{}, defaultWorkspace, []bool{true, false}}
	for part := range strings.SplitSeq(text, " | ") {
		switch name, value, _ := strings.Cut(part, "="); {
		case part == "":
		case part == "tofu" || part == "terraform":
			s.engines = []bool{part == "tofu"}
		case part[0] == '@':
			s.workspace = part[1:]
		case part[0] == '$':
			s.env[name[1:]] = value
		default:
			s.Settings[name] = value
		}
	}
	return s
}

const (
	object = "bucket=b | key=k"
	blob   = "storage_account_name=acme | container_name=c | key=k"
	db     = "conn_str=postgres://db/states"
	web    = "address=https://states.example/a"
)

// Each row is one state. Its ID is stored, so one that changes needs a migration.
var states = []struct {
	backend, id string
	spellings   []string
}{
	{"local", "3540a1135bd33a456939e6d3e75cf7b2", []string{"path=/s/a", "path=/s//x/../a | workspace_dir=/unused"}},
	{"local", "75c1964809c01c09c30c6e6f3d140070", []string{"path=/unused | workspace_dir=/s/ | @blue", "path=/s/blue/terraform.tfstate"}},

	{"http", "773c522bfd7465eee2ac792e0d13b963", []string{
		web, web + " | username=me | password=pw | retry_max=9 | lock_address=https://locks.example",
		web + " | $TF_HTTP_ADDRESS=https://overruled.example", "$TF_HTTP_ADDRESS=https://states.example/a",
		"address=https://me:pw@States.Example.:443//x/../%61/#part", "address=http://states.example:80/a",
		web + "?private_token=1", web + "?sv=2024&se=2030&sp=rw&sig=abc", web + "?X-Amz-Date=1&X-Amz-Signature=2",
		web + " | headers.Authorization=Bearer 1 | headers.CF-Access-Client-Id=2 | headers.X-Tenant-Token=3 | tofu",
	}},
	{"http", "ce9c49150364f6413da555c4c29ab508", []string{"address=https://states.example/A"}},
	{"http", "463d919f9a3ca4ba3c5dd0ba569bef0b", []string{"address=https://states.example:8443/a"}},
	{"http", "beedd47696e273e7c4ff736c083a91c8", []string{web + "?author=me&key=x", web + "?key=%78&token=1&author=me"}},
	{"http", "878f38501190710b2d9e566f930dd77d", []string{web + "?author=you&key=x"}},
	{"http", "9b162aa90c714ebc8f545dd1a227a86b", []string{web + "?name=x;y"}},
	{"http", "5563079387923ecd489336e6d0504267", []string{web + "?st=x"}},
	{"http", "5f6ee1de9f83b9ec46d0ed757448bd12", []string{web + " | headers.X-Tenant-ID=acme | tofu", web + " | headers.x-tenant-id=acme | tofu"}},
	{"http", "c8397e22a20f00a08aaccb2cd9b73ba0", []string{"address=http://localhost:81/a", "address=http://127.0.0.1:81/a", "address=http://[0::1]:81/a"}},

	{"pg", "571ded4f324941acdacbe0c09d3908a3", []string{
		db, "$PG_CONN_STR=postgresql://me:p%40ss@DB:5432/states?sslmode=require | $PGPASSWORD=pw",
		`conn_str=user=me password='a \' host=x' dbname=other host = db dbname=st\ates | schema_name=terraform_remote_state`,
		"conn_str=postgres://db:5432/states | $PGHOST=x | $PGPORT=1 | $PGDATABASE=x | $PGUSER=x | $PG_CONN_STR=postgres://x",
		"conn_str=postgres:// | $PGHOST=db | $PGDATABASE=states", "conn_str=postgres:///?host=db&dbname=states",
		"conn_str=postgres://states@db", "conn_str=postgres://db/ | $PGUSER=states", "conn_str=postgres://me@db?database=states",
		"conn_str=host=db user=states dbname='' | $PGDATABASE=x", db + "?dbname=earlier",
		"conn_str=postgres://v-role-8Xk2@db/states", "conn_str=postgres://deployer%40acme.iam@db/states",
		db + "?search_path=x&options=-c%20search_path%3Dx", db + " | $PG_TABLE_NAME=x | terraform",
		"conn_str= | schema_name= | $PG_CONN_STR=postgres://db/states | terraform",
	}},
	{"pg", "03bfdecc720ba0d4da5c5f25792fb82a", []string{"conn_str=postgres://prod@db", "conn_str=postgres://db/prod"}},
	{"pg", "484508694a74b2fa64b60289c145988a", []string{"conn_str=postgres://db:5433/states", db + " | $PGPORT=5433"}},
	{"pg", "1e612aeb498f5d802a967f6797fc8418", []string{"conn_str=postgres://me.abc@db/states", db + " | $PGUSER=you.abc"}},
	{"pg", "855190a56a3079392dffabbf7d3adb19", []string{"conn_str=postgres://me.xyz@db/states"}},
	{"pg", "a0643024e07de83d9806eab2b94f4e6a", []string{db + "?options=endpoint%3Dep-1", db + " | $PGOPTIONS=-c work_mem=1MB endpoint=ep-1"}},
	{"pg", "40ee208a3262c4e70d688b09642d7a4f", []string{db + "?options=--cluster%3Dc-1"}},
	{"pg", "370247da92abd12fb87ad33e749fb599", []string{db + " | schema_name=s | $PG_SCHEMA_NAME=x", db + " | $PG_SCHEMA_NAME=s"}},
	{"pg", "845ad97ae86abcf29e49a684f379c967", []string{db + " | table_name=t | tofu", db + " | $PG_TABLE_NAME=t | tofu"}},
	{"pg", "f64099ec6351c46c6d4318e396aaf17c", []string{db + " | @blue"}},
	{"pg", "8e66874b803cb77fdcdcac9cf35fc569", []string{"conn_str=dbname=states", "conn_str=postgres://127.0.0.1/states", "conn_str= | $PGDATABASE=states | $PG_CONN_STR=host=x | tofu"}},
	{"pg", "9df7278c6b456117ccaff41395f10b4d", []string{"conn_str=host=/run/pg/ dbname=states", "conn_str=postgres:///states?host=/run/pg"}},
	{"pg", "c9b2cce952083eecb6beb4727253a53d", []string{"conn_str=service=a dbname=states", "conn_str=dbname=states | $PGSERVICE=a"}},

	{"s3", "4651a1d67c4fda5cf2a36a79f44a8d7b", []string{
		object, object + " | workspace_key_prefix=unused | region=eu-west-1 | $AWS_REGION=cn-north-1",
		object + " | secret_key=s | assume_role.role_arn=r | use_lockfile=true | use_path_style=true | $AWS_PROFILE=p",
		object + " | endpoints.s3=https://s3-fips.us-east-1.amazonaws.com | endpoints.sts=https://sts.example",
		object + " | $AWS_ENDPOINT_URL=https://s3.example | $AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
	}},
	{"s3", "4fe0ad7016686fac4625f0498e594bf0", []string{object + " | region=us-gov-west-1", object + " | $AWS_DEFAULT_REGION=us-gov-east-1"}},
	{"s3", "f4b6b24d74acbd45721838fcc72ef303", []string{object + " | $AWS_REGION=cn-north-1"}},
	{"s3", "cb400551144ad317b5a1dd163b9e2929", []string{
		object + " | endpoints.s3=https://s3.example | $AWS_ENDPOINT_URL_S3=https://x", object + " | endpoint=s3.example",
		object + " | $AWS_ENDPOINT_URL_S3=https://s3.example:443/ | $AWS_S3_ENDPOINT=https://x",
		object + " | $AWS_S3_ENDPOINT=https://s3.example | $AWS_ENDPOINT_URL=https://x", object + " | $AWS_ENDPOINT_URL=https://s3.example",
	}},
	{"s3", "741663f4fd3f26ce0d1e1a20d76976b5", []string{object + " | @blue", "bucket=b | key=./k | workspace_key_prefix=env: | @blue", "bucket=b | key=env:/blue/k"}},
	{"s3", "0fd0cfbb7c5ab26ef879f91ac5fbec1a", []string{object + " | workspace_key_prefix= | @blue", "bucket=b | key=blue/k"}},
	{"s3", "82cc2f55301569cfb1c529ac0696db8c", []string{"bucket=b | key=./k"}},
	{"s3", "3a11b2f0bc74ce04ce2445cb0550a948", []string{"bucket=c | key=k"}},

	{"gcs", "9388bbfdeb5f95521b5faabce567c603", []string{
		"bucket=b | prefix=p", "bucket=b | prefix=//p/./ | credentials={} | encryption_key=k",
		"bucket=b | prefix=p | storage_custom_endpoint=https://storage-x.p.googleapis.com/storage/v1/",
		"bucket=b | prefix=p | $GOOGLE_BACKEND_UNIVERSE_DOMAIN=cloud.example | terraform",
	}},
	{"gcs", "952787175c92f6ebc9460195a470a559", []string{"bucket=b | prefix=p | @blue"}},
	{"gcs", "473cc556311fcf95f22b915b9c4dfa62", []string{"bucket=b", "bucket=b | prefix=/"}},
	{"gcs", "02bd8d4d5c3975548f1e794db1c4db8a", []string{"bucket=b | $STORAGE_EMULATOR_HOST=localhost:81", "bucket=b | $GOOGLE_STORAGE_CUSTOM_ENDPOINT=http://localhost:81/storage/v1/"}},
	{"gcs", "9b36bdac287479d76d960b88c0b0e97c", []string{"bucket=b | universe_domain=cloud.example | tofu", "bucket=b | $GOOGLE_CLOUD_UNIVERSE_DOMAIN=cloud.example"}},

	{"azurerm", "7b8df0d65c75aa6b1e34072913ab0953", []string{
		blob, blob + " | sas_token=t | resource_group_name=g | subscription_id=s | $ARM_ENVIRONMENT=global",
		blob + " | environment=public | $ARM_ENVIRONMENT=china", blob + " | metadata_host=management.azure.com",
		blob + " | $ARM_METADATA_HOSTNAME=stack.example | tofu",
	}},
	{"azurerm", "d482b545da39f2740f4d9d91e8266fcb", []string{blob + " | environment=usgovernment", blob + " | $ARM_ENVIRONMENT=dod"}},
	{"azurerm", "3068f9f5b1fe7fbf869c21753c96ea8c", []string{blob + " | $ARM_METADATA_HOST=stack.example", blob + " | $ARM_METADATA_HOSTNAME=stack.example | environment=china | terraform"}},
	{"azurerm", "d71e8df1f64fb1cb8111868479545763", []string{blob + " | @blue", blob + "env:blue"}},

	{"consul", "fe0c7c882805e0bfc793a46975383a7e", []string{
		"path=p", "path=p | address=http://localhost:8500 | access_token=t | gzip=true | $CONSUL_HTTP_ADDR=x",
		"path=p | address= | $CONSUL_NAMESPACE=default",
	}},
	{"consul", "cfc0abe253587899d28ac0cf6d5bb212", []string{"path=p | address=c:8501 | scheme=https", "path=p | $CONSUL_HTTP_ADDR=https://c:8501"}},
	{"consul", "74281daca0595070f1bba3b903c0dc76", []string{"path=p | @blue", "path=p-env:blue"}},
	{"consul", "1110914e9e5e27b1b34a510a1fc4b66e", []string{"path=p | datacenter=x"}},
	{"consul", "868d84b8913aa47ab7fee33fff44e8a7", []string{"path=p | $CONSUL_NAMESPACE=x"}},
	{"consul", "6231cb862274d3645a099ab2dc544b00", []string{"path=p | $CONSUL_PARTITION=x"}},

	{"kubernetes", "919dd58b88855a772387019d7604ddcd", []string{
		"secret_suffix=s | host=https://k", "secret_suffix=s | namespace=default | token=t | $KUBE_HOST=k:443 | $KUBE_NAMESPACE=x",
		"secret_suffix=s | host=k | config_path=/x | config_context=x | in_cluster_config=true",
	}},
	{"kubernetes", "1a45d5f13c3b84d54f1474087fbbad8d", []string{"secret_suffix=s | host=k | $KUBE_NAMESPACE=n"}},
	{"kubernetes", "48c3f233f9bed9f8311b6518b6b3da16", []string{"secret_suffix=b-s | host=k | @a", "secret_suffix=s | host=k | @a-b"}},
	{"kubernetes", "19bf3b7e2d6349add14badcc1e1f131e", []string{"secret_suffix=s | in_cluster_config=true | config_path=/x", "secret_suffix=s | $KUBE_IN_CLUSTER_CONFIG=1"}},
	{"kubernetes", "15b2cccf4a1c376638d07250dccfd407", []string{
		"secret_suffix=s | config_path=/a | config_paths.0=/x | config_context_auth_info=me",
		"secret_suffix=s | config_paths.0=//a | $KUBE_CONFIG_PATHS=/x", "secret_suffix=s | $KUBE_CONFIG_PATHS=/a",
	}},
	{"kubernetes", "579f68b0c0c90cd276d0f94364727c65", []string{"secret_suffix=s | config_paths.0=/a | config_paths.1=/b"}},
	{"kubernetes", "d0cb408a9a82c46825af78a53453809d", []string{"secret_suffix=s | config_path=/a | $KUBE_CTX=c"}},
	{"kubernetes", "3110aba64a4675ac48b434596fee6226", []string{"secret_suffix=s | config_path=/a | config_context_cluster=c | config_context=x", "secret_suffix=s | $KUBE_CONFIG_PATH=/a | $KUBE_CTX_CLUSTER=c"}},

	{"oss", "bb386cc8db7fd9ef474795b4790fc15a", []string{
		"bucket=b", "bucket=b | prefix=env: | key=terraform.tfstate | region=r | tablestore_table=t | acl=private",
		"bucket=b | $OSS_ENDPOINT=oss-cn-beijing-internal.aliyuncs.com", "bucket=b | $ALIBABA_CLOUD_OSS_ENDPOINT=oss.example | tofu",
	}},
	{"oss", "b33111f57abd36b25ad3a3d42a3ea823", []string{"bucket=b | endpoint=oss.example", "bucket=b | $ALIBABA_CLOUD_OSS_ENDPOINT=https://oss.example | terraform"}},
	{"oss", "bf3277a86bb7b1ab4c15d9e1a7704be7", []string{object + " | prefix=p | @blue", "bucket=b | prefix= | key=p/blue/k"}},
	{"cos", "9b0e4fa3643c3e0cd384f3222dd8ca5c", []string{"bucket=b-1", "bucket=b-1 | key=terraform.tfstate | region=r | accelerate=true | secret_id=s"}},
	{"cos", "acf6bf07e26cf7e9ce5dfdef63aca04b", []string{"bucket=b-1 | prefix=p | key=k | @blue", "bucket=b-1 | prefix=p/blue | key=k"}},
	{"oci", "876c44acf365db3a69b8b6c7d3601811", []string{
		object + " | namespace=n | region=r | user_ocid=u | config_file_profile=x | terraform", "bucket=b | namespace=n | $OCI_key=k | $region=r | terraform",
	}},
	{"oci", "e522c95f9dad1cd0aa90817f68198259", []string{object + " | namespace=n | region=s | terraform"}},
	{"oci", "d66f56b661b86e0b61a0340f65916754", []string{object + " | namespace=n | config_file_profile=x | terraform"}},
	{"oci", "92aa872f1fb84b214bf9c75957a3fd82", []string{object + " | namespace=n | region=r | @blue | terraform", "bucket=b | key=tf-state-env/blue/k | namespace=n | region=r | terraform"}},

	{"future", "280a877c4780253b55809a1bd90a0ace", []string{"url=https://x/a", "url=https://me:pw@x/a | username=me | api_token=t"}},
	{"future", "a0d0f0bddc89903064416e01ec58f55f", []string{"url=https://x/a | shelf=1"}},
}

func TestEverySpellingOfAStateHasItsID(t *testing.T) {
	taken := map[string]bool{}
	for _, state := range states {
		if taken[state.id] {
			t.Errorf("%s %q has the ID of another state", state.backend, state.spellings[0])
		}
		taken[state.id] = true
		for _, text := range state.spellings {
			s := spell(state.backend, text)
			for _, tofu := range s.engines {
				if got := s.ID(tofu, s.env, s.workspace); got != state.id {
					t.Errorf("%s %q (tofu: %t) has the ID %s, want %s", state.backend, text, tofu, got, state.id)
				}
			}
		}
	}
}

func TestAConnectionWithoutALoginUsesTheSystemsUser(t *testing.T) {
	id := func(text string) string { return Config{"pg", values{"conn_str": text}}.ID(true, nil, "") }
	if id("host=db") != id("host=db user='"+systemUser()+"'") || id("host=db") == id("host=db user=someone-else") {
		t.Errorf("the database is not that of %q", systemUser())
	}
}

// However a spelling is divided between the block and the parameters, a change
// that leads to another state changes the sketch.
func TestEqualSketchesMeanOneState(t *testing.T) {
	for _, state := range states {
		for _, text := range state.spellings {
			s := spell(state.backend, text)
			for _, params := range []values{s.Settings, {}} {
				before, _ := Sketch(params, s.env, s.workspace)
				for _, changed := range []values{params, s.env} {
					for name, value := range maps.Clone(changed) {
						changed[name] = "other"
						after, _ := Sketch(params, s.env, s.workspace)
						if after == before && s.ID(s.engines[0], s.env, s.workspace) != state.id {
							t.Errorf("%s %q: the sketch ignores %s", state.backend, text, name)
						}
						changed[name] = value
					}
				}
			}
		}
	}
}

func TestNoTwoStatesOfABackendHaveOneSketch(t *testing.T) {
	idOf := values{}
	for _, state := range states {
		for _, text := range state.spellings {
			s := spell(state.backend, text)
			key, _ := Sketch(s.Settings, s.env, s.workspace)
			key += s.Type
			id := s.ID(true, s.env, s.workspace) + s.ID(false, s.env, s.workspace)
			if idOf[key] != "" && idOf[key] != id {
				t.Errorf("%s %q has the sketch of another state", state.backend, text)
			}
			idOf[key] = id
		}
	}
}

func TestASketchSeesThroughWhatChoosesNoState(t *testing.T) {
	for one, other := range map[string]string{
		"":     "$AWS_SECRET_ACCESS_KEY=key-north | $ZONE=north",
		object: object + " | access_key=a | workspace_key_prefix=unused | dynamodb_table=t | $PGHOST=x | $KUBE_CTX=x",
		web:    "address=https://me:pw@states.example/a | lock_address=https://x | username=me | $AWS_ENDPOINT_URL=https://x",

		"conn_str=postgres://a:1@db/states": "conn_str=host=db dbname=states user=b",
		"$AWS_REGION=eu-west-1":             "$AWS_REGION=us-east-1",
	} {
		a, b := spell("", one), spell("", other)
		first, _ := Sketch(a.Settings, a.env, "")
		if second, _ := Sketch(b.Settings, b.env, b.workspace); first != second {
			t.Errorf("%q and %q differ", one, other)
		}
	}
}

func TestWhenASketchIsComplete(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			web, "address=https://x | lock_address=https://x", object, object + " | workspace_key_prefix=p | @blue", blob,
			"bucket=b | prefix=p", "address=c:8500 | path=p", db + " | schema_name=s | table_name=t",
		},
		false: {
			"", "@blue", "bucket=b", "key=k", object + " | @blue", "address=https://consul.example", "path=p", db,
			"lock_address=https://x/a", "$TF_HTTP_ADDRESS=https://x/a", "secret_suffix=s",
		},
	} {
		for _, text := range texts {
			s := spell("", text)
			if _, complete := Sketch(s.Settings, s.env, s.workspace); complete != want {
				t.Errorf("%q is complete: %t", text, complete)
			}
		}
	}
}

// No password changes an ID, however it is written, and no address is a crash.
func FuzzID(f *testing.F) {
	f.Add("postgres://me@db/states?host=%zz", `' host=x \`)
	f.Add("https://[::1%25x]:080/../a?b;c&sig", "@other/#?")
	f.Fuzz(func(t *testing.T, address, password string) {
		for backendType, kind := range kinds {
			settings, env := values{}, values{}
			for _, name := range kind.names {
				settings[name] = address
			}
			for _, name := range kind.variables {
				env[name] = password
			}
			Config{backendType, settings}.ID(true, env, "blue")
		}
		quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(password)
		login := url.UserPassword("me", password).String()
		for backendType, texts := range map[string][]string{
			"pg":   {"postgres://db/states", "postgres://" + login + "@db/states", "host=db password='" + quoted + "' dbname=states"},
			"http": {"https://x/a", "https://" + login + "@x/a?token=" + url.QueryEscape(password)},
		} {
			id := func(text string) string {
				return Config{backendType, values{"conn_str": text, "address": text}}.ID(true, nil, "")
			}
			for _, text := range texts[1:] {
				if id(text) != id(texts[0]) {
					t.Fatalf("the password counts in %q", text)
				}
			}
		}
	})
}

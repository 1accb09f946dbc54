package backend

import "testing"

// The first release computed these digests. Never update them.
var formerIDs = []struct{ backend, spelling, id string }{
	{"local", "path=/states/a.tfstate | workspace_dir=/states/workspaces", "157e0360b6927ac127fd2f99124b22ac"},
	{"http", "address=https://me:pw@States.Example:443/a/?token=1&author=me&team=web", "b0708c690d03c224a7e22df22145ee39"},
	{"http", "address= | $TF_HTTP_ADDRESS=https://states.example/a", "edd93b693601f58d19e691367791d90f"},
	{"pg", "$PG_CONN_STR=postgresql://me:p%40ss@db.example:5432/states?sslmode=require", "8008595b2c304e231a9c1000beabdffd"},
	{"pg", `conn_str=user=me password='a \'b' dbname=states host = db.example port=5433 | schema_name=s | @blue`, "0aa1e40afe9e4a4821497732de0d0f2c"},
	{"pg", "conn_str=postgres://prod@db | $PGHOST=h | $PGPORT=1 | $PGDATABASE=d | $PG_TABLE_NAME=t", "bab86f349cf2acd1e87896a3244fed64"},
	{"s3", object + " | workspace_key_prefix=unused | region=cn-north-1", "e4f6af4d33a8cdcc70e61f15d3b54c3d"},
	{"s3", object + " | workspace_key_prefix= | $AWS_ENDPOINT_URL=https://s3.example | @blue", "71148d1e47e8b87c4573863a915fd1f6"},
	{"s3", object + " | workspace_key_prefix=p | endpoint=s3.example | @blue", "66a1279e91316e6a4d90b6c8e99da8bb"},
	{"gcs", "bucket=b | prefix=/p | $STORAGE_EMULATOR_HOST=localhost:81", "7571335b9d90f13c356df157be776530"},
	{"azurerm", blob, "9f5bda140f461a26240e1acd024b5970"},
	{"consul", "path=p | datacenter=d | $CONSUL_HTTP_ADDR=c:8500 | $CONSUL_NAMESPACE=n", "25a3cf87427326f0fac67116fd3cffbb"},
	{"kubernetes", "secret_suffix=s | config_path=/a | $KUBE_CTX=c | $KUBE_HOST=https://k", "f73c158fdbc7f71b2e095b79c707347b"},
	{"oss", object + " | access_key=k | username=me | acl=private | prefix= | encrypt=true", "9712afbf14003f2aab032ec210968978"},
	{"oci", object + " | namespace=n | workspace_key_prefix=unused | private_key=k", "75d86565f3179b8503e1e582b8dfed7b"},
}

func TestFormerIDsNeverChange(t *testing.T) {
	for _, test := range formerIDs {
		s := spell(test.backend, test.spelling)
		if got := s.FormerID(s.env, s.workspace); got != test.id {
			t.Errorf("%s %q has the former ID %s, want %s", test.backend, test.spelling, got, test.id)
		}
	}
}

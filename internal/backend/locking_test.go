package backend

import "testing"

func TestLockAdvice(t *testing.T) {
	for _, test := range []struct {
		backend, spelling string
		locks             bool
	}{
		{"s3", "", false},
		{"s3", "use_lockfile=false | dynamodb_table=", false},
		{"s3", "use_lockfile=true", true},
		{"s3", "use_lockfile=false | dynamodb_table=locks", true},
		{"http", "unlock_address=https://x", false},
		{"http", "$TF_HTTP_LOCK_ADDRESS=https://x", true},
		{"http", "lock_address= | $TF_HTTP_LOCK_ADDRESS=https://x", false},
		{"consul", "", true},
		{"consul", "lock=false", false},
		{"oss", "tablestore_endpoint=https://x", false},
		{"oss", "tablestore_endpoint=https://x | tablestore_table=locks", true},
		{"pg", "conn_str=postgres://db:6543/states", true},
		{"pg", "conn_str=postgres://me.abc@eu.pooler.supabase.com:5432/postgres", true},
		{"pg", "$PG_CONN_STR=postgres://me.abc@eu.pooler.supabase.com:6543/postgres", false},
		{"pg", "$PGHOST=ep-1.eu.aws.neon.tech", true},
		{"pg", "$PGHOST=ep-1-pooler.eu.aws.neon.tech", false},
		{"gcs", "", true},
	} {
		s := spell(test.backend, test.spelling)
		if advice := s.LockAdvice(s.env); (advice == "") != test.locks {
			t.Errorf("%s %q gets the advice %q", test.backend, test.spelling, advice)
		}
	}
}

func TestNeverUnlocks(t *testing.T) {
	for text, want := range map[string]bool{
		"":               false,
		"lock_address=l": true,
		"lock_address=l | $TF_HTTP_UNLOCK_ADDRESS=u":                   false,
		"lock_address=l | unlock_address= | $TF_HTTP_UNLOCK_ADDRESS=u": true,
	} {
		if s := spell("http", text); s.NeverUnlocks(s.env) != want {
			t.Errorf("%q never unlocks: %t", text, !want)
		}
	}
}

func TestNeedsLockfile(t *testing.T) {
	for _, test := range []struct {
		backend, settings, inBlock string
		want                       bool
	}{
		{"s3", "key=k", "bucket", true},
		{"s3", "dynamodb_table=", "dynamodb_table", true},
		{"s3", "dynamodb_table=locks", "bucket", false},
		{"s3", "use_lockfile=false", "bucket", false},
		{"s3", "", "dynamodb_table", false},
		{"s3", "", "use_lockfile", false},
		{"gcs", "", "bucket", false},
	} {
		if spell(test.backend, test.settings).NeedsLockfile([]string{test.inBlock}) != test.want {
			t.Errorf("%+v", test)
		}
	}
}

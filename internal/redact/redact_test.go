package redact

import (
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"
)

const (
	privateKey = `-----BEGIN PRIVATE KEY-----
MC4CAQAwBQYDK2VwBCIEIG5vdCBhIHJlYWwga2V5LCBvbmx5IGEgdGVzdCBvZiB0
aGUgcmVkYWN0b3I=
-----END PRIVATE KEY-----
`
	serviceAccount = `{
  "type": "service_account",
  "project_id": "acme-staging",
  "private_key": "-----BEGIN PRIVATE KEY-----\nZmlyc3QgbGluZSBvZiBpdA\n-----END PRIVATE KEY-----\n",
  "token_uri": "https://auth.example/token",
  "nested": [{"clientSecret": "violet-mango", "dsn": "pg://app:quartz-zebra@db"}],
  "passwords": {"admin": "amber-lynx"}
}`
	kubeconfig = "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: violet-mango\n"
)

func knowing(secrets ...string) *Redactor {
	var r Redactor
	r.Add(secrets...)
	return &r
}

func encode64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func TestSecretsAreHiddenAndWithheld(t *testing.T) {
	for _, c := range []struct{ name, secret, text, want string }{
		{"raw", "hunter22", "a hunter22, xhunter22x", "a #, x#x"},
		{"trimmed", " hunter22\r\n", "(hunter22)", "(#)"},
		{"one line", "zebra\"quartz\nmango<violet", "x (local-exec): mango<violet", "x (local-exec): #"},
		{"JSON", "zebra\"quartz\nmango<violet", `"zebra\"quartz\nmango\u003cviolet"`, `"#"`},
		{"ASCII JSON", "pa/ss😀é!", `"pa\/ss\ud83d\ude00\u00E9!"`, `"#"`},
		{"HCL", `a${b}%{c}"`, `= "a$${b}%%{c}\""`, `= "#"`},
		{"Go", "ab\xff\x01cdef", `"ab\xff\x01cdef"`, `"#"`},
		{"YAML", "ab\x1bcd\u00a0ef  gh", "\"ab\\ecd\\_ef\n  \\ gh\"", `"#"`},
		{"shell", "a!b (c)$d", `K=a\!b\ \(c\)\$d or "a!b (c)\$d"`, `K=# or "#"`},
		{"apostrophes", "it's-mine", `'it'\''s-mine' 'it'"'"'s-mine' 'it''s-mine'`, "'#' '#' '#'"},
		{"JSON without a credential's name", "{\n \"db\": \"violet-mango\"\n}", `{"db":"violet-mango"}`, `#`},
		{"decoded by the module", wrap(encode64(kubeconfig), 76), "violet-mango", "#"},
		{"invalid UTF-8 repaired", "ab\xffcdef", `"ab\ufffdcdef"`, `"#"`},
		{"normalised by the engine", "cafe\u0301-noir", "caf\u00e9-noir", "#"},
		{"query", "a b+c/d?e", "?p=a+b%2Bc%2fd%3Fe&q", "?p=#&q"},
		{"path", "a b+c/d?e", "/a%20b+c%2Fd%3Fe/", "/#/"},
		{"looks escaped itself", `100%41\n"$${`, `100%41\\n\"$${`, "#"},
		{"basic credentials", "hunter22", "Basic " + encode64("me:hunter22") + ".", "Basic #."},
		{"base64 after a prefix", "hunter22", "(x" + encode64("hunter22") + ")", "(#)"},
		{"JSON in base64", `a"b<c>d`, encode64(`{"p":"a\"b\u003cc\u003ed"}`), "#"},
		{"gutter", "correct horse battery", "│ is correct\n│   horse battery.", "│ is #."},
		{"coloured gutter", "correct horse", "correct\n\x1b[31m│\x1b[0m \x1b[0mhorse!", "#!"},
		{"overlapping itself", "abcabc", "-abcabcabc-", "-#-"},
		{"short token", "k9x2", "k9x2 ak9x2 k9x22 pin_k9x2", "# ak9x2 k9x22 pin_#"},
		{"short after an escape", "k9x2", `a\nk9x2`, `a\n#`},
		{"short in base64", "k9x2", encode64("me:k9x2"), "#"},
		{"tiny and whole", "k9\n", "k9", "#"},
		{"URL password", "postgres://app:p%40ss-word@db/app", "bad p@ss-word for app", "bad # for app"},
		{"unescaped URL password", "amqp://app:a/b+cdef@mq", "a/b+cdef", "#"},
		{"token as user", "https://tok_0123456789abcdefghij@git.example", "tok_0123456789abcdefghij", "#"},
		{"query password", "postgres://db/app?password=a%2Bbcdef&sslmode=require", "a+bcdef require", "# require"},
		{"MySQL password", "app:hunter22@tcp(db)/app", "hunter22", "#"},
		{"libpq password", "host=db password=hun;ter22 user=app", "hun;ter22 app", "# app"},
		{"password after an empty setting", "user= password=hunter22 host=db", "hunter22", "#"},
		{"quoted libpq password", `host=db password='it\'s a pass'`, "it's a pass", "#"},
		{"ADO password", "Server=db;Password=my own words;User Id=app", "my own words, my app", "#, my app"},
		{"storage key", "AccountName=acme;AccountKey=c2VjcmV0a2V5==;", "acme c2VjcmV0a2V5==", "acme #"},
		{"bearer", "Bearer violet-mango", "violet-mango", "#"},
		{"YAML value", kubeconfig, "violet-mango", "#"},
		{"JSON leaves", serviceAccount, "violet-mango, quartz-zebra, amber-lynx", "#, #, #"},
		{"line of a JSON leaf", serviceAccount, "Zmlyc3QgbGluZSBvZiBpdA", "#"},
		{"whole document", serviceAccount, serviceAccount, "#"},
		{"whole key", privateKey, privateKey, "#\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := knowing(c.secret)
			if got, want := r.Text(c.text), strings.ReplaceAll(c.want, "#", Mask); got != want {
				t.Errorf("Text(%q) = %q, want %q", c.text, got, want)
			}
			if !r.Contains(c.text) {
				t.Errorf("Contains(%q) = false", c.text)
			}
		})
	}
}

func TestInnocentOutputsAreNotWithheld(t *testing.T) {
	r := knowing(privateKey, serviceAccount, kubeconfig, "postgres://app:hunter22@db.example:5432/app?sslmode=require", "1", "dev", "prod", "", " \n")
	otherKey := "-----BEGIN PRIVATE KEY-----\nb3RoZXI=\n-----END PRIVATE KEY-----\n"
	for _, output := range []string{
		"", "}", "{\n}", otherKey, encode64(otherKey),
		`  "type": "service_account",`, "acme-staging", "https://auth.example/token",
		"apiVersion: v1\nkind: Config\nusers:\n", "db.example:5432/app", "require",
		"10.0.0.1", "dev.example", "production",
	} {
		if r.Contains(output) {
			t.Errorf("%q is withheld; hidden, it reads %q", output, r.Text(output))
		}
	}
}

func TestWhatProvesNothingIsStillHidden(t *testing.T) {
	r := knowing("k9", serviceAccount)
	for text, want := range map[string]string{
		"pin k9, not k99":                 "pin [redacted], not k99",
		"pin " + encode64("k9"):           "pin [redacted]=",
		`> "project_id": "acme-staging",`: "> [redacted]",
	} {
		if got := r.Text(text); got != want || r.Contains(text) {
			t.Errorf("Text(%q) = %q, want %q; Contains = %t", text, got, want, r.Contains(text))
		}
	}
}

func TestOverlappingSecretsLeaveNoRemainder(t *testing.T) {
	if got := knowing("zebra-quartz", "quartz-mango", "a-quar").Text("<zebra-quartz-mango>"); got != "<[redacted]>" {
		t.Errorf("got %q", got)
	}
}

func TestEachLineOfWrappedBase64IsHiddenAlone(t *testing.T) {
	key := "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	r := knowing(privateKey, key)
	for _, width := range []int{64, 76} {
		for line := range strings.Lines(wrap(encode64("u:"+privateKey), width) + "\n" + wrap(encode64(key+"\n"), width)) {
			if got := r.Text("out: " + line); strings.TrimSpace(got) != "out: [redacted]" {
				t.Errorf("at width %d: got %q", width, got)
			}
		}
	}
}

func TestZeroValueAndConcurrentUse(t *testing.T) {
	var r Redactor
	if r.Text("plain") != "plain" || r.Contains("") {
		t.Error("a redactor without secrets found one")
	}
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			secret := fmt.Sprintf("secret-%03d", i)
			r.Add(secret)
			if got := r.Text(secret); got != Mask {
				t.Errorf("got %q", got)
			}
		})
	}
	group.Wait()
}

func TestManySettingsOnOneLineAreReadOnce(t *testing.T) {
	secret := strings.Repeat("key=value ", 2000)
	if size := len(strings.Join(innerSecrets(secret), "")); size == 0 || size > 3*len(secret) {
		t.Errorf("%d bytes hold %d bytes of credentials", len(secret), size)
	}
}

func TestPrintable(t *testing.T) {
	got := Printable("é\t\\\n\x1b[2J\r\x00\x7f\u009b\u202e\u2066\xff")
	if want := "é\t\\\n" + `\x1b[2J\r\x00\x7f\u009b\u202e\u2066` + "\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkText(b *testing.B) {
	const line = `module.network.aws_route53_record.main["www"]: Creation complete after 2s [id=Z04_www.example_A]` + "\n"
	for _, count := range []int{1, 1500} {
		b.Run(fmt.Sprint(count, " secrets"), func(b *testing.B) {
			var r Redactor
			for i := range count {
				r.Add(fmt.Sprintf("AKIA%016X", i*7919))
			}
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				r.Text(line)
			}
		})
	}
}

func TestStructures(t *testing.T) {
	var r Redactor
	r.Add(`{"alice-admin":"zebra-mango","pins":[90210417,7],"role":"prod"}`)
	r.Add(`{"host":"db.example","password":"quartz-violet"}`)
	got := r.Text("alice-admin zebra-mango, 90210417 7 prod db.example quartz-violet")
	if want := strings.ReplaceAll("alice-admin #, # 7 prod db.example #", "#", Mask); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

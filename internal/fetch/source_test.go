package fetch

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for source, want := range map[string]string{
		"dns.tgz": "", "a:b 100%.tgz": "", "file:///srv/a%20b.tgz": "", "file://localhost/a": "", "HTTPS://host/a?b": "",
		"":                                "empty",
		"s3://key:hunter22@bucket/a":      `"s3"`,
		"git::https://me:hunter22@host/a": `"git::https"`,
		"file://relative/a.tgz":           "absolute path",
		"https:///a":                      "no host",
		"https://me:hunter22/x@host/a":    "not a valid URL",
		" https://me:hunter22@host/a":     "white space",
	} {
		err := Check(source)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%q) = %v, want %q", source, err, want)
		}
		if err != nil && strings.Contains(err.Error()+display(source), "hunter22") {
			t.Errorf("the password is in %q or %q", err, display(source))
		}
	}
}

func TestUnder(t *testing.T) {
	for url, want := range map[string]bool{
		"https://repo.example/team":                true,
		"https://me@REPO.example:443/team/a?b":     true,
		"https://repo.example/team/x/../a":         true,
		"https://repo.example/team/group%2Fa":      true,
		"https://repo.example/teams/a":             false,
		"https://repo.example/team/../other":       false,
		"https://repo.example/team/%2e%2e/other":   false,
		"https://repo.example/team%2Fa":            false,
		"http://repo.example/team/a":               false,
		"https://repo.example:8443/team/a":         false,
		"https://repo.example.other.example/team/": false,
		"https://repo.example@other.example/team/": false,
		"/team/a": false,
	} {
		for _, prefix := range []string{"https://repo.example/team", "https://repo.example/team/"} {
			if Under(url, prefix) != want {
				t.Errorf("Under(%q, %q) = %t", url, prefix, !want)
			}
		}
	}
	if !Under("http://host/a", "http://host") || Under("/a", "") {
		t.Error("a bare host covers its paths, and an empty prefix nothing")
	}
}

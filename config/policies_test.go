package config

import (
	"path/filepath"
	"testing"
)

func TestPolicySettings(t *testing.T) {
	t.Parallel()
	for policies, want := range map[string]string{
		"{name: a, command: [opa, eval], warn: yes, timeout: 5s}": "",
		"{name: a}":                                        "has no command",
		"{command: [opa]}":                                 "has no name",
		"{name: a, command: [opa eval]}":                   "list each one apart",
		"{name: a, command: [opa], timeout: 0s}":           "above zero",
		"{name: a, command: [b]}, {name: a, command: [c]}": `two have the name "a"`,
	} {
		_, err := ParsePluginSection([]byte("policies: [" + policies + "]"))
		wantMistake(t, policies, err, want)
	}
}

func TestAPolicysProgramIsFoundFromItsFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for typed, want := range map[string]string{"opa": "opa", "./check": filepath.Join(dir, "check"), "bin/check": filepath.Join(dir, "bin", "check")} {
		got := new(mistakes).policies("config.yml", dir, []policyProgram{{Name: "a", Command: []string{typed, "./rules"}}})
		if len(got) != 1 || got[0].Command[0] != want || got[0].Command[1] != "./rules" {
			t.Errorf("%s gives %v", typed, got)
		}
	}
}

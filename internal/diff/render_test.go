package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy/internal/diff"
	"github.com/manent-deployer/tfdeploy/internal/progress"
)

func render(t testing.TB, plan string, o diff.Options, secrets ...string) string {
	t.Helper()
	known := new(progress.Secrets)
	known.Hide(secrets...)
	o.Secrets = known
	shown, err := diff.Render(strings.NewReader(plan), o)
	must(t, err)
	return shown
}

// updating is a plan that updates one object. The text is the rest of its change.
func updating(change string) string {
	return `{"format_version": "1.2", "resource_changes": [{"address": "t.n", "type": "t", "name": "n", "change": {"actions": ["update"], ` + change + `}}]}`
}

// squeezed makes layout beside the point.
func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestAttributesOfOneObject(t *testing.T) {
	t.Parallel()
	const secret = "new-horse-battery"
	for name, c := range map[string]struct {
		change, want  string
		hasSecretVars bool
	}{
		"exact numbers": {
			change: `"before": {"a": 9007199254740992}, "after": {"a": 9007199254740993}`,
			want:   `~ a = 9007199254740992 -> 9007199254740993`},
		"what a terminal would obey": {
			change: `"before": {"a": {"k\u001b": "\u202e"}}, "after": {"a": {"k\u001b": "x\r\n\u009b"}}`,
			want:   `~ a = { ~ "k\x1b" = <<-EOT - \u202e + x\r + \u009b EOT }`},
		"a last line break": {
			change: `"before": {"a": "x"}, "after": {"a": "x\n"}`,
			want:   `~ a = <<-EOT x + EOT`},
		"a document's layout": {
			change: `"before": {"a": "[1,2]"}, "after": {"a": "[1, 2]"}`,
			want:   `~ a = "[1,2]" -> "[1, 2]"`},
		"another type": {
			change: `"before": {"a": "x"}, "after": {"a": ["x"]}`,
			want:   `- a = "x" + a = [ + "x", ]`},
		"what forces replacement in a block": {
			change: `"before": {"b": [{"x": 1, "y": 1}]}, "after": {"b": [{"x": 2, "y": 2}]}, "replace_paths": [["b", 0, "y"]]`,
			want:   `~ b = [ ~ { ~ x = 1 -> 2 ~ y = 1 -> 2 # forces replacement }, ]`},
		"what forces replacement in a hidden value": {
			change: `"before": {"b": {"y": 1}}, "after": {"b": {"y": 2}}, "after_sensitive": {"b": true}, "replace_paths": [["b", "y"]]`,
			want:   `~ b = (sensitive value) # forces replacement`},
		"a mark on one side": {
			change: `"before": {"a": 1, "b": {"c": 3, "d": 5}}, "after": {"a": 2, "b": {"c": 4, "d": 6}}, "before_sensitive": {"a": true}, "after_sensitive": {"b": {"c": true}}`,
			want:   `~ a = (sensitive value) ~ b = { ~ c = (sensitive value) ~ d = 5 -> 6 }`},
		"a new mark in a list that moves": {
			change: `"before": {"a": ["old", "kept"]}, "after": {"a": ["kept", "new"]}, "after_sensitive": {"a": [false, true]}`,
			want:   `~ a = [ - (sensitive value), "kept", + (sensitive value), ]`},
		"a copy without its marks": {
			change: `"before": {"in": {"k": 7}, "out": {"k": 7}}, "after": {"in": {"k": 8}}, "after_unknown": {"out": true}, "before_sensitive": {"in": true}`,
			want:   `~ in = (sensitive value) ~ out = (sensitive value)`},
		"a secret in a key": {
			change: `"before": {"a": {"old-key": 1}, "b": {"old-key": 1}}, "after": {"a": {"` + secret + `": 1}, "b": {}}`,
			want:   `~ a = (sensitive value) ~ b = { - (sensitive key) = 1 -> null }`},
		"a secret beside other values": {
			change: `"before": {"a": {"port": 1, "pw": "x"}}, "after": {"a": {"port": 2, "pw": "` + secret + `"}}`,
			want:   `~ a = (sensitive value)`},
		"old values that no new one vouches for": {
			hasSecretVars: true,
			change: `"before": {"a": "x", "b": 1234, "c": "x", "d": ["x", "y"], "e": "x\ny", "f": "x", "g": true},
				"after": {"a": null, "c": "", "d": ["y"], "e": "y", "f": "y"}, "after_unknown": {"b": true}`,
			want: `- a = (old value hidden) -> null ~ b = (old value hidden) -> (known after apply) ~ c = (old value hidden) -> ""
				~ d = [ - (old value hidden), "y", ] ~ e = <<-EOT - (old value hidden) y EOT ~ f = "x" -> "y" - g = true -> null`},
	} {
		got := render(t, updating(c.change), diff.Options{HasSecretVars: c.hasSecretVars}, secret)
		if squeezed(got) != squeezed(`# t.n will be updated in-place ~ resource "t" "n" { `+c.want+` }`) {
			t.Errorf("%s: want %s, got\n%s", name, c.want, got)
		}
	}
}

func TestSecretsThatOnlyThePlanKnows(t *testing.T) {
	t.Parallel()
	got := render(t, `{"format_version": "1.2",
		"variables": {"pins": {"value": {"a": 987654}}, "plain": {"value": "visible"}},
		"configuration": {"root_module": {"variables": {"pins": {"sensitive": true}}}},
		"prior_state": {"values": {"root_module": {"child_modules": [{"resources": [{"values": {"v": "from-data"}, "sensitive_values": {"v": true}}]}]}}},
		"resource_changes": [
			{"address": "t.idle", "change": {"actions": ["no-op"], "after": {"v": "from-idle"}, "after_sensitive": {"v": true}}},
			{"address": "t.n[\"from-idle\"]", "previous_address": "t.n[\"from-call\"]",
				"change": {"actions": ["update"], "before": {}, "after": {"a": 987654, "b": "x from-data", "c": "visible"}}}],
		"output_changes": {"o": {"actions": ["delete"], "before": ["from-idle"]}}}`, diff.Options{}, "from-call")
	if strings.Contains(got, "from-") || strings.Contains(got, "987654") || !strings.Contains(got, "visible") {
		t.Error(got)
	}
}

func TestAttributesOfARefresh(t *testing.T) {
	t.Parallel()
	plan := strings.Replace(updating(`"before": {"tags": {"k": 1}, "a": 1, "b": 1}, "after": {"tags": {}, "a": 2, "b": 1}`), "resource_changes", "resource_drift", 1)
	if got, err := diff.Attributes(strings.NewReader(plan)); err != nil || fmt.Sprint(got) != "map[t.n:[a tags]]" {
		t.Error(got, err)
	}
}

func TestADamagedPlanIsNotQuoted(t *testing.T) {
	t.Parallel()
	for plan, want := range map[string]string{`{"variables": hunter2`: "damaged", "": "damaged", `{"format_version": "2.0"}`: "unknown version"} {
		_, renderErr := diff.Render(strings.NewReader(plan), diff.Options{Secrets: new(progress.Secrets)})
		_, namesErr := diff.Attributes(strings.NewReader(plan))
		for _, err := range []error{renderErr, namesErr} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "'h'") {
				t.Errorf("%q: %v", plan, err)
			}
		}
	}
}

func TestDeepValuesStayInProportion(t *testing.T) {
	t.Parallel()
	deep := func(leaf string) string { return strings.Repeat("[", 5000) + leaf + strings.Repeat("]", 5000) }
	plan := updating(`"before": {"a": "` + deep("1") + `"}, "after": {"a": "` + deep("2") + `"}`)
	if got := render(t, plan, diff.Options{}); len(got) > 100*len(plan) || !strings.Contains(got, "1 -> 2") {
		t.Errorf("%d bytes from %d", len(got), len(plan))
	}
}

func BenchmarkRender(b *testing.B) {
	object := func(i, version int) string {
		return fmt.Sprintf(`{"id": "i-%[1]d", "password": "pw-%[1]d-%[2]d-horse", "tags": {"name": "web-%[1]d", "version": "%[2]d"},
			"ports": [80, 443, 800%[2]d], "script": "#!/bin/sh\nfetch %[1]d\nstart v%[2]d\n",
			"policy": "{\"Statement\":[{\"Action\":[\"s3:Get\",\"s3:V%[2]d\"],\"Resource\":\"bucket-%[1]d\"}]}"}`, i, version)
	}
	for _, size := range []int{500, 5000} {
		resources := make([]string, size)
		for i := range resources {
			resources[i] = fmt.Sprintf(`{"address": "t.n[%d]", "type": "t", "name": "n", "change": {"actions": ["update"], "before": %s, "after": %s,
				"before_sensitive": {"password": true}, "after_sensitive": {"password": true}}}`, i, object(i, 1), object(i, 2))
		}
		plan := `{"format_version": "1.2", "resource_changes": [` + strings.Join(resources, ",") + `]}`
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(plan)))
			for b.Loop() {
				render(b, plan, diff.Options{HasSecretVars: true}, "new-horse-battery")
			}
		})
	}
}

package changes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

func show(t *testing.T, members string) *changes.Plan {
	t.Helper()
	plan, err := changes.FromShow(strings.NewReader(`{"format_version": "1.2", ` + members + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestADoubtfulStreamIsDeclined(t *testing.T) {
	one := func(action string) []tf.PlannedChange { return []tf.PlannedChange{{Action: action}} }
	for name, stream := range map[string]tf.Stream{
		"no summary":        {Planned: one("create")},
		"a line is missing": {Planned: one("create"), Summary: &tf.Summary{Add: 2}},
		"an unseen destroy": {Planned: one("create"), Summary: &tf.Summary{Add: 1, Remove: 1}},
		"garbled":           {Planned: one("create"), Summary: &tf.Summary{Add: 1}, Garbled: true},
		"an invocation":     {Planned: one("create"), Summary: &tf.Summary{Add: 1}, Invocations: []string{"action.a.b"}},
		"unknown action":    {Planned: one("noop"), Summary: &tf.Summary{}},
	} {
		if list, certain := changes.FromStream(&stream); certain {
			t.Errorf("%s: taken as %v", name, list)
		}
	}
}

func TestADoubtfulPlanIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`{"format_version": "1.2", "secret`:          "cut short",
		`{"format_version": "2.0"}`:                  "unknown version",
		`{"format_version": "1.2", "errored": true}`: "planning failed",
	} {
		if _, err := changes.FromShow(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// The engines under test cannot be made to plan these.
func TestRareActions(t *testing.T) {
	for actions, want := range map[string]string{
		`["create", "forget"]`:   "create true, forget true, ",
		`["forget", "create"]`:   "create true, forget true, ",
		`["delete", "vaporize"]`: `"delete and vaporize" false, `,
		`["replace"]`:            `"replace" false, `,
		`[]`:                     `"" false, `,
	} {
		var got string
		for _, c := range show(t, `"resource_changes": [{"address": "a.b", "change": {"actions": `+actions+`}}]`).List() {
			got += fmt.Sprintf("%s %t, ", c.Action, c.Known())
		}
		if got != want {
			t.Errorf("%s: got %s", actions, got)
		}
	}
}

func TestAReasonNamesNoKey(t *testing.T) {
	plan := show(t, `"resource_changes": [{"address": "a.b", "change": {
		"actions": ["delete", "create"], "replace_paths": [["keepers", "secret"], ["keepers", "other"], ["disk", 0, "size"]]}}]`)
	if got := plan.List()[0].Reason; got != "replaced because keepers, disk changed" {
		t.Error(got)
	}
}

func TestDriftIsWhatThePlanOverrules(t *testing.T) {
	for _, c := range []struct {
		name, recorded, found, planned, unknown string
		want                                    []string
	}{
		{"reverted", `{"a":1,"b":1,"c":1}`, `{"a":2,"b":2,"c":1}`, `{"a":1,"b":3,"c":2}`, `{}`, []string{"a", "b"}},
		{"ignored, beside a pending change", `{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":2,"b":2}`, `{}`, nil},
		{"an added key", `{"tags":null}`, `{"tags":{"k":1}}`, `{"tags":null}`, `{}`, []string{"tags"}},
		{"a removed key", `{"tags":{"k":1}}`, `{"tags":{}}`, `{"tags":{"k":1}}`, `{"tags":{}}`, []string{"tags"}},
		{"an ignored key", `{"tags":{"v":1}}`, `{"tags":{"k":1,"v":1}}`, `{"tags":{"k":1,"v":2}}`, `{}`, nil},
		{"a list", `{"rules":[1]}`, `{"rules":[1,2]}`, `{"rules":[1]}`, `{"rules":[false]}`, []string{"rules"}},
		{"computed anew", `{"a":1,"seen":1}`, `{"a":1,"seen":2}`, `{"a":2}`, `{"seen":true}`, nil},
		{"null read as empty", `{"tags":null}`, `{"tags":{}}`, `{"tags":{"k":1}}`, `{}`, nil},
	} {
		var got []string
		for _, d := range show(t, fmt.Sprintf(`
			"resource_drift": [{"address": "a.b", "change": {"actions": ["update"], "before": %s, "after": %s}}],
			"resource_changes": [{"address": "a.b", "change": {"actions": ["update"], "after": %s, "after_unknown": %s}}]`,
			c.recorded, c.found, c.planned, c.unknown)).Drifted() {
			got = append(got, d.Attributes...)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestWorkOfAnUnknownKindIsAnUnknownAction(t *testing.T) {
	for members, want := range map[string]string{
		`"deferred_changes": [{"reason": "absent_prereq"}]`:                  `the plan "deferred_changes"`,
		`"deferred_action_invocations": [ {} ]`:                              `the plan "deferred_action_invocations"`,
		`"delete": [1]`:                                                      `the plan "delete"`,
		`"output_changes": {"o": {"actions": ["publish"]}}`:                  `output.o "publish"`,
		`"deferred_changes": [ ], "note": "[x]", "more": {"a": [1]}`:         "",
		`"checks": [{"status": "fail"}], "relevant_attributes": [{"a": []}]`: "",
	} {
		var got string
		for _, c := range show(t, members).List() {
			if got += c.Address + " " + c.Action; c.Known() {
				t.Errorf("%s: %v is known", members, c)
			}
		}
		if got != want {
			t.Errorf("%s: got %s", members, got)
		}
	}
}

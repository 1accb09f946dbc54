package tfdeploy_test

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/manent-deployer/tfdeploy"
)

func summarized() *tfdeploy.Result {
	creates := []tfdeploy.ResourceChange{{Address: "dns.a", Action: tfdeploy.ActionCreate}}
	return &tfdeploy.Result{
		Release: tfdeploy.ReleaseName{Application: "shop", Environment: "prod", Artifact: "net", Version: "1.0.0"},
		Targets: []tfdeploy.TargetResult{
			{Host: "fresh", Status: tfdeploy.StatusPlanned, NewState: true, Add: 1, Resources: creates,
				ChangedOutputs: []tfdeploy.OutputChange{{Name: "zone", Action: tfdeploy.ActionCreate}}},
			{Host: "idle", Status: tfdeploy.StatusPlanned},
			{Host: "north", Status: tfdeploy.StatusPlanned, Add: 1, Resources: creates},
			{Host: "east", Status: tfdeploy.StatusDrifted, Drifted: []tfdeploy.DriftedResource{
				{Address: "vm.a", Attributes: []string{"size", "tags"}}, {Address: "vm.b", Deleted: true},
			}},
			{Host: "south", Status: tfdeploy.StatusRefused, Add: 1, Destroy: 1, Resources: []tfdeploy.ResourceChange{
				creates[0],
				{Address: "dns.b", Action: tfdeploy.ActionMove, PreviousAddress: "dns.old"},
				{Address: "eip.nat[1]", Action: tfdeploy.ActionDelete, Reason: "no longer in the module"},
			}},
			{Host: "west", Status: tfdeploy.StatusPlanned, Add: 1, Resources: creates},
		},
		Errors: []*tfdeploy.Error{{Code: tfdeploy.CodeDestroyLimit, Target: "south", Message: "too many\nraise max_destroy"}},
		Warnings: []tfdeploy.Warning{
			{Code: tfdeploy.WarningNoLocking, Target: "north", Message: "no locks"},
			{Code: tfdeploy.WarningNoLocking, Target: "west", Message: "no locks"},
		},
	}
}

func TestSummaryText(t *testing.T) {
	t.Parallel()
	want := `6 targets (1 refused, 1 drifted, 1 new state): 4 to add, 0 to change, 1 to destroy, 1 to move
application shop, environment prod, artifact net, version 1.0.0

south: refused (1 to add, 0 to change, 1 to destroy, 1 to move)
  - delete   eip.nat[1]  no longer in the module
    move     dns.b       was dns.old
  + create   dns.a

east: drifted
  ! drifted  vm.a  changed outside: size, tags
  ! drifted  vm.b  deleted outside

fresh: planned (1 to add, 0 to change, 0 to destroy), new state
  + create   dns.a
  + output   zone  added

north, west: planned (1 to add, 0 to change, 0 to destroy)
  + create   dns.a

idle: planned (no changes)

2 warnings:
  [no_locking] no locks
    on north, west
`
	if diff := cmp.Diff(want, summarized().Text()); diff != "" {
		t.Error(diff)
	}
}

func TestSummaryMarkdown(t *testing.T) {
	t.Parallel()
	want := strings.ReplaceAll(`### 6 targets (1 refused, 1 drifted, 1 new state): 4 to add, 0 to change, 1 to destroy, 1 to move

application 'shop', environment 'prod', artifact 'net', version '1.0.0'

#### 1 error

'''text
[destroy_limit] too many
    raise max_destroy
    on south
'''

#### 'south': refused (1 to add, 0 to change, 1 to destroy, 1 to move)

'''diff
- delete   eip.nat[1]  no longer in the module
  move     dns.b  was dns.old
+ create   dns.a
'''

#### 'east': drifted

'''diff
! drifted  vm.a  changed outside: size, tags
! drifted  vm.b  deleted outside
'''

#### 'fresh': planned (1 to add, 0 to change, 0 to destroy), new state

'''diff
+ create   dns.a
+ output   zone  added
'''

#### 'north', 'west': planned (1 to add, 0 to change, 0 to destroy)

'''diff
+ create   dns.a
'''

#### 'idle': planned (no changes)

#### 2 warnings

'''text
[no_locking] no locks
    on north, west
'''
`, "'", "`")
	if diff := cmp.Diff(want, summarized().Markdown()); diff != "" {
		t.Error(diff)
	}
}

func TestTheHeadlineIsEnoughToDecide(t *testing.T) {
	t.Parallel()
	type targets = []tfdeploy.TargetResult
	with := func(status tfdeploy.Status, actions ...tfdeploy.Action) tfdeploy.TargetResult {
		target := tfdeploy.TargetResult{Status: status, HasChanges: len(actions) > 0}
		for _, action := range actions {
			target.Resources = append(target.Resources, tfdeploy.ResourceChange{Action: action})
		}
		return target
	}
	const planned = tfdeploy.StatusPlanned
	failure := []*tfdeploy.Error{{Code: tfdeploy.CodePlanFailed}}
	for want, result := range map[string]tfdeploy.Result{
		"1 target: no changes":                   {Targets: targets{with(planned)}},
		"1 target: only outputs change":          {Targets: targets{{Status: planned, HasChanges: true}}},
		"1 target (1 new state): no changes":     {Targets: targets{{Status: planned, NewState: true}}},
		"1 target: 1 to forget":                  {Targets: targets{with(planned, tfdeploy.ActionForget)}},
		"1 target: 2 actions to invoke":          {Targets: targets{with(planned, tfdeploy.ActionInvoke, tfdeploy.ActionInvoke)}},
		"1 target (1 refused): 1 unknown action": {Targets: targets{with(tfdeploy.StatusRefused, `"vaporize"`)}, Errors: failure},
		"2 targets (1 failed)":                   {Targets: targets{with(planned), with(tfdeploy.StatusFailed)}, Errors: failure},
		"1 target (the run failed, 1 skipped)":   {Targets: targets{with(tfdeploy.StatusSkipped)}, Errors: failure},
		"1 target (the run failed)":              {Targets: targets{with(planned)}, Errors: failure},
		"0 targets (the run failed)":             {Errors: failure},
		"2 targets (1 pending, 1 in sync)":       {Targets: targets{with(tfdeploy.StatusInSync), with(tfdeploy.StatusPending)}},
		"2 targets (2 applied): 2 to import":     {Targets: slices.Repeat(targets{with(tfdeploy.StatusApplied, tfdeploy.ActionImport)}, 2)},
	} {
		if !strings.HasPrefix(result.Text(), want+"\n") || !strings.HasPrefix(result.Markdown(), "### "+want+"\n") {
			t.Errorf("want the headline %q:\n%s\n%s", want, result.Text(), result.Markdown())
		}
	}
}

func TestSummaryOfAFailedApply(t *testing.T) {
	t.Parallel()
	result := tfdeploy.Result{Targets: []tfdeploy.TargetResult{{
		Host: "north", Status: tfdeploy.StatusFailed, Add: 2, Destroy: 1,
		Resources: []tfdeploy.ResourceChange{
			{Address: "db.a", Action: tfdeploy.ActionDelete, Reason: "removed from the module", Progress: tfdeploy.ProgressDone},
			{Address: "vm.a", Action: tfdeploy.ActionCreate, Progress: tfdeploy.ProgressNotStarted},
			{Address: "vm.b", Action: tfdeploy.ActionCreate, Progress: tfdeploy.ProgressFailed},
		},
	}}}
	want := `1 target (1 failed): 2 to add, 0 to change, 1 to destroy
where the apply failed: 1 object done, 1 failed, 1 not started

north: failed (2 to add, 0 to change, 1 to destroy)
  + create   vm.b  [failed]
  - delete   db.a  [done] removed from the module
  + create   vm.a  [not started]
`
	if diff := cmp.Diff(want, result.Text()); diff != "" {
		t.Error(diff)
	}
	for line := range strings.Lines(want) {
		if !strings.HasPrefix(line, "north") && !strings.Contains(result.Markdown(), strings.TrimSpace(line)) {
			t.Errorf("the Markdown lacks %q", line)
		}
	}
}

// outsideCode renders Markdown as GitHub's dialect, and returns the HTML that is not code, and the code.
func outsideCode(t *testing.T, markdown string) (outside, code string) {
	t.Helper()
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	spans := regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`)
	return spans.ReplaceAllString(page.String(), ""), html.UnescapeString(strings.Join(spans.FindAllString(page.String(), -1), ""))
}

func TestSummaryKeepsUsersTextAsText(t *testing.T) {
	t.Parallel()
	with := func(text string) *tfdeploy.Result {
		return &tfdeploy.Result{
			Release: tfdeploy.ReleaseName{Tenant: text, Application: text, Environment: text, Artifact: text, Version: text},
			Targets: []tfdeploy.TargetResult{{
				Host: text, Status: tfdeploy.StatusPlanned,
				ChangedOutputs: []tfdeploy.OutputChange{{Name: text, Action: tfdeploy.ActionUpdate}},
				Resources:      []tfdeploy.ResourceChange{{Address: text, Action: tfdeploy.ActionDelete, Reason: text, PreviousAddress: text}},
				Drifted:        []tfdeploy.DriftedResource{{Address: text, Attributes: []string{text}}},
			}},
			Errors:   []*tfdeploy.Error{{Target: text, Message: text}},
			Warnings: []tfdeploy.Warning{{Target: text, Message: text}},
		}
	}
	harmless, _ := outsideCode(t, with("x").Markdown())
	for text, visible := range map[string]bool{
		"`": true, "a``b`": true, "```": true, "a|b": true, "<img src=x>": true, "@team #1": true, "[a](http://b) **c**": true, `\`: true,
		"a\n```\n# b": false, "a\r```\r# b": false, "\n\n```": false, "\x1b[2J\x07\u009b": false, "\xff": false,
	} {
		result := with(text)
		outside, code := outsideCode(t, result.Markdown())
		if outside != harmless {
			t.Errorf("%q changes the page:\n%s", text, outside)
		}
		if visible && strings.Count(code, text) < 16 {
			t.Errorf("%q is not shown as typed in all 16 places:\n%s", text, code)
		}
		if both := result.Text() + result.Markdown(); strings.ContainsAny(both, "\x1b\x07\r\u009b") || !utf8.ValidString(both) {
			t.Errorf("%q leaves control characters: %q", text, both)
		}
		// Only a warning may take several lines, and those are indented.
		if lines := regexp.MustCompile(`(?m)^ {0,3}[^ \n]`).FindAllString(result.Text(), -1); len(lines) != 8 {
			t.Errorf("%q makes %d lines of text, want 8:\n%s", text, len(lines), result.Text())
		}
	}
}

func TestSummaryOfLargePlans(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct{ targets, creates, deletes, padding int }{
		"5,000 objects":               {1, 4900, 100, 0},
		"5,000 destructions":          {1, 10, 5000, 0},
		"500 targets that all differ": {500, 9, 1, 0},
		"very long names":             {40, 5, 5, 5000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			long := strings.Repeat("`", size.padding)
			result := tfdeploy.Result{Release: tfdeploy.ReleaseName{
				Tenant: "acme" + long, Application: "shop" + long, Environment: "prod" + long, Artifact: "net" + long, Version: "1.0.0" + long,
			}}
			for i := range size.targets {
				host := fmt.Sprint("host", i, strings.Repeat("é`", size.padding))
				target := tfdeploy.TargetResult{Host: host, Status: tfdeploy.StatusPlanned, Add: size.creates, Destroy: size.deletes}
				for j := range size.creates + size.deletes {
					change := tfdeploy.ResourceChange{Address: fmt.Sprintf("module.%s.vm.web[%d]", host, j), Action: tfdeploy.ActionCreate}
					if j >= size.creates {
						change.Action, change.Reason = tfdeploy.ActionDelete, "no longer in the module"
					}
					target.Resources = append(target.Resources, change)
				}
				result.Targets = append(result.Targets, target)
				result.Errors = append(result.Errors, &tfdeploy.Error{Target: host, Message: host + strings.Repeat("\nline", 1000)})
				result.Warnings = append(result.Warnings, tfdeploy.Warning{Target: host, Message: host})
			}
			last := &result.Targets[size.targets-1]
			last.NewState, last.ChangedOutputs = true, []tfdeploy.OutputChange{{Name: "zone", Action: tfdeploy.ActionUpdate}}
			last.Resources = append(last.Resources, tfdeploy.ResourceChange{Action: tfdeploy.ActionForget}, tfdeploy.ResourceChange{Action: tfdeploy.ActionInvoke})
			result.Warnings = append(result.Warnings, tfdeploy.Warning{Message: "Check block assertion failed: the certificate expires"})
			creates, deletes := size.targets*size.creates, size.targets*size.deletes
			if text := result.Text(); strings.Count(text, "+ create") != creates || strings.Count(text, "- delete") != deletes {
				t.Error("the text is cut")
			}
			markdown := result.Markdown()
			if len(markdown) >= 60_000 || len(markdown) < 40_000 || !utf8.ValidString(markdown) {
				t.Errorf("the Markdown has %d bytes, or is not UTF-8", len(markdown))
			}
			for _, fact := range []string{
				"acme", "shop", "prod", "net", "1.0.0", "1 to forget", "1 action to invoke", "the certificate expires",
				"**Outputs that change:** `zone`", "**New states:** `",
			} {
				if !strings.Contains(markdown, fact) {
					t.Errorf("it has dropped %q", fact)
				}
			}
			shownCreates, shownDeletes := strings.Count(markdown, "+ create"), strings.Count(markdown, "- delete")
			if shownCreates > 0 && shownDeletes < deletes {
				t.Errorf("it shows %d creations, but only %d of %d destructions", shownCreates, shownDeletes, deletes)
			}
			want := fmt.Sprintf("%d create", creates-shownCreates)
			if shownDeletes < deletes {
				want = fmt.Sprintf("%d delete, 1 forget, 1 invoke, %s", deletes-shownDeletes, want)
			}
			if outside, _ := outsideCode(t, markdown); !strings.Contains(outside, "Left out for size:</strong> "+want) {
				t.Errorf("it does not say that it left out %s", want)
			}
		})
	}
}

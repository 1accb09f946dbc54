package tfdeploy_test

import (
	"bytes"
	"fmt"
	"html"
	"regexp"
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
		Targets: []tfdeploy.TargetResult{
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
	want := `south: refused (1 to add, 0 to change, 1 to destroy)
  - delete   eip.nat[1]  no longer in the module
    move     dns.b       was dns.old
  + create   dns.a

east: drifted
  ! drifted  vm.a  changed outside: size, tags
  ! drifted  vm.b  deleted outside

north, west: planned (1 to add, 0 to change, 0 to destroy)
  + create   dns.a

idle: planned (no changes)
`
	if diff := cmp.Diff(want, summarized().Text()); diff != "" {
		t.Error(diff)
	}
}

func TestSummaryMarkdown(t *testing.T) {
	t.Parallel()
	want := strings.ReplaceAll(`### 5 targets: 3 to add, 0 to change, 1 to destroy

#### 1 error

'''text
[destroy_limit] too many
    raise max_destroy
    on south
'''

#### 'south': refused (1 to add, 0 to change, 1 to destroy)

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
			Targets: []tfdeploy.TargetResult{{
				Host: text, Status: tfdeploy.StatusPlanned,
				Resources: []tfdeploy.ResourceChange{{Address: text, Action: tfdeploy.ActionDelete, Reason: text, PreviousAddress: text}},
				Drifted:   []tfdeploy.DriftedResource{{Address: text, Attributes: []string{text}}},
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
		if visible && strings.Count(code, text) < 10 {
			t.Errorf("%q is not shown as typed in all 10 places:\n%s", text, code)
		}
		if both := result.Text() + result.Markdown(); strings.ContainsAny(both, "\x1b\x07\r\u009b") || !utf8.ValidString(both) {
			t.Errorf("%q leaves control characters: %q", text, both)
		}
		if lines := strings.Count(result.Text(), "\n"); lines != 3 {
			t.Errorf("%q makes %d lines of text, want 3", text, lines)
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
			var result tfdeploy.Result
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
			creates, deletes := size.targets*size.creates, size.targets*size.deletes
			if text := result.Text(); strings.Count(text, "+ create") != creates || strings.Count(text, "- delete") != deletes {
				t.Error("the text is cut")
			}
			markdown := result.Markdown()
			if len(markdown) >= 60_000 || len(markdown) < 40_000 || !utf8.ValidString(markdown) {
				t.Errorf("the Markdown has %d bytes, or is not UTF-8", len(markdown))
			}
			shownCreates, shownDeletes := strings.Count(markdown, "+ create"), strings.Count(markdown, "- delete")
			if shownCreates > 0 && shownDeletes < deletes {
				t.Errorf("it shows %d creations, but only %d of %d destructions", shownCreates, shownDeletes, deletes)
			}
			want := fmt.Sprintf("%d create", creates-shownCreates)
			if shownDeletes < deletes {
				want = fmt.Sprintf("%d delete, %s", deletes-shownDeletes, want)
			}
			if outside, _ := outsideCode(t, markdown); !strings.Contains(outside, "Left out for size:</strong> "+want) {
				t.Errorf("it does not say that it left out %s", want)
			}
		})
	}
}

package guard_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace/noop"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/guard"
	"github.com/manent-deployer/tfdeploy/internal/plan"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/spec"
)

func call(t *testing.T) context.Context {
	ctx, _ := progress.BeginCall(t.Context(), progress.Audience{
		Logger: slog.New(slog.DiscardHandler), Tracer: noop.Tracer{}, Secrets: new(progress.Secrets), Hear: func(context.Context, progress.Event) {},
	}, "test")
	return ctx
}

// planOf takes changes as "ACTION ADDRESS", or "ACTION ADDRESS PREVIOUS" for an object that moves.
func planOf(rules spec.Rules, lines ...string) plan.Planned {
	p := plan.Planned{Target: spec.Target{Rules: rules}}
	var addresses []string
	for _, line := range lines {
		words := append(strings.Fields(line), "")
		p.Changes = append(p.Changes, changes.Change{Action: words[0], Address: words[1], Previous: words[2]})
		addresses = append(addresses, words[1:]...)
	}
	p.Protected = guard.Matching(rules.Protect, addresses)
	return p
}

func noOtherTarget(context.Context) ([]string, error) { return nil, nil }

func codeOf(err error) fault.Code {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e.Code
	}
	return ""
}

func TestBuiltInRules(t *testing.T) {
	type list = []string
	for name, c := range map[string]struct {
		rules   spec.Rules
		changes list
		want    fault.Code
		says    string
	}{
		"what gives nothing up": {changes: list{"create a.a", "update a.b", "move a.c a.old", "import a.d", "invoke action.a.e"}},
		"a delete":              {changes: list{"delete a.a"}, want: fault.DestroyLimit, says: "destroys 1 object and max_destroy is 0"},
		"at the limit":          {rules: spec.Rules{MaxDestroy: 2}, changes: list{"delete a.a", "replace a.b"}},
		"a forget counts":       {rules: spec.Rules{MaxDestroy: 1}, changes: list{"replace a.a", "forget a.b"}, want: fault.DestroyLimit, says: "destroys or forgets 2"},
		"an unknown action":     {rules: spec.Rules{MaxDestroy: 9}, changes: list{"vaporize a.a"}, want: fault.GuardRefused, says: "vaporize"},

		"allowed":                  {rules: spec.Rules{AllowDestroy: list{"a.a", "module.m"}}, changes: list{"delete a.a[0]", "forget module.m.b.b"}},
		"allowed is no prefix":     {rules: spec.Rules{AllowDestroy: list{"a.a"}}, changes: list{"delete a.ab"}, want: fault.DestroyLimit, says: "a.ab"},
		"moved into allow_destroy": {rules: spec.Rules{AllowDestroy: list{"a.tmp"}}, changes: list{"delete a.tmp a.db"}, want: fault.DestroyLimit, says: "moved from a.db"},

		"protect wins":         {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.db"}, AllowDestroy: list{"*"}}, changes: list{"replace a.db"}, want: fault.Protected, says: "covers"},
		"protected and forgot": {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.*"}}, changes: list{"forget a.db"}, want: fault.Protected, says: "forgotten"},
		"protected may change": {rules: spec.Rules{Protect: list{"a.*"}}, changes: list{"update a.db", "move a.new a.old", "move a.in b.out"}},
		"moved and destroyed":  {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.db"}}, changes: list{"delete a.tmp a.db"}, want: fault.Protected, says: "moved from a.db"},
		"moved out of protect": {rules: spec.Rules{Protect: list{"a.db"}}, changes: list{"move a.free a.db"}, want: fault.Protected, says: "no longer be protected"},
		"another Unicode form": {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.db[\"e\u0301\"]"}}, changes: list{"delete a.db[\"\u00e9\"]"}, want: fault.Protected, says: "covers"},

		"a mistyped pattern":        {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.bd"}}, changes: list{"delete a.db"}, want: fault.Protected, says: "matches no object"},
		"mistyped, and no loss":     {rules: spec.Rules{Protect: list{"a.bd"}}, changes: list{"update a.db"}},
		"a wildcard need not match": {rules: spec.Rules{MaxDestroy: 9, Protect: list{"b.*"}}, changes: list{"delete a.db"}},
		"matched in another call":   {rules: spec.Rules{MaxDestroy: 9, Protect: list{"a.db"}, ProtectedElsewhere: list{"a.db"}}, changes: list{"delete a.web"}},
	} {
		_, err := guard.Check(call(t), planOf(c.rules, c.changes...), noOtherTarget)
		if codeOf(err) != c.want || err != nil && (c.want == "" || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s: want %q with %q, got %q: %v", name, c.want, c.says, codeOf(err), err)
		}
	}
}

func TestOtherStatesAreReadOnlyInDoubt(t *testing.T) {
	rules, outage := spec.Rules{MaxDestroy: 1, Protect: []string{"a.db"}}, errors.New("a backend is down")
	for name, c := range map[string]struct {
		own     string
		matched []string
		want    error
	}{
		"this target has the object": {own: "update a.db"},
		"one that answered has it":   {own: "update a.other", matched: []string{"a.db"}},
		"nobody can tell":            {own: "update a.other", want: outage},
	} {
		fleet := func(context.Context) ([]string, error) { return c.matched, outage }
		if _, err := guard.Check(call(t), planOf(rules, c.own, "delete a.web"), fleet); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestHostsRulesSeeOnlyWhatTheBuiltInOnesPass(t *testing.T) {
	no := errors.New("no")
	refuse := func(context.Context, plan.Planned) error { return no }
	if _, err := guard.Check(call(t), planOf(spec.Rules{}, "delete a.a"), noOtherTarget, refuse); codeOf(err) != fault.DestroyLimit {
		t.Errorf("got %v", err)
	}
	if guarded, err := guard.Check(call(t), planOf(spec.Rules{}), noOtherTarget, refuse); !errors.Is(err, no) || guarded != (guard.Guarded{}) {
		t.Errorf("got %v, %v", guarded, err)
	}
}

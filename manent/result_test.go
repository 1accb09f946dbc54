package manent

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func resultOf(targets ...tfdeploy.TargetResult) (_ *Result, log string) {
	var logged strings.Builder
	return newResult(outcome{targets: targets}, newStopwatch(), slog.New(slog.NewTextHandler(&logged, nil))), logged.String()
}

func TestOutputsThatManentWouldRefuseAreLeftOut(t *testing.T) {
	longest := strings.Repeat("n", 64)
	outputs := map[string]string{
		longest: strings.Repeat("v", maxOutputBytes), longest + "n": "x", "größe": "x", "huge": strings.Repeat("v", maxOutputBytes+1), "zero": "a\x00b",
	}
	result, log := resultOf(tfdeploy.TargetResult{Host: "a", Outputs: outputs})
	if kept := slices.Collect(maps.Keys(result.Outputs)); !slices.Equal(kept, []string{longest}) || strings.Count(log, "level=WARN") != 4 {
		t.Errorf("kept %q, and logged:\n%s", kept, log)
	}
}

func TestSharedOutputsComeFirst(t *testing.T) {
	var targets []tfdeploy.TargetResult
	for i := range maxOutputs {
		targets = append(targets, tfdeploy.TargetResult{Host: fmt.Sprint("h", i), Outputs: map[string]string{"zone": "z"}})
	}
	if result, _ := resultOf(targets...); len(result.Outputs) != maxOutputs || result.Outputs["zone"] != "z" {
		t.Errorf("kept %v", result.Outputs)
	}
}

func TestAReplyFitsIntoOneMessage(t *testing.T) {
	target := tfdeploy.TargetResult{Host: "a", Outputs: map[string]string{}}
	for i := range maxOutputs {
		target.Outputs[fmt.Sprint("o", i)] = strings.Repeat("v", maxOutputBytes)
		target.Resources = append(target.Resources, tfdeploy.ResourceChange{Address: fmt.Sprint("x.r", i)})
	}
	result, log := resultOf(target)
	if len(result.Outputs) != maxOutputs-1 || !strings.Contains(log, "4 MiB") {
		t.Errorf("kept %d outputs, and logged:\n%s", len(result.Outputs), log)
	}
	if listed := result.Targets[0].Details["resources"]; !strings.HasSuffix(listed, "x.r49, … 14 more") {
		t.Errorf("resources: %s", listed)
	}
}

func TestALongFailureStillSaysHowFarItGot(t *testing.T) {
	cause := &tfdeploy.Error{Code: tfdeploy.CodeApplyFailed, Target: "b", Message: strings.Repeat("é", 1<<20), Retryable: true}
	err := explain(cause, []tfdeploy.TargetResult{{Host: "a", Status: tfdeploy.StatusUnchanged}, {Host: "b", Status: tfdeploy.StatusFailed}})
	if text := err.Error(); len(text) > 2*maxCauseBytes || !strings.HasSuffix(text, "\nunchanged: a\nfailed: b") || !tfdeploy.Retryable(err) {
		t.Errorf("got %d bytes that end in %q", len(text), text[len(text)-60:])
	}
}

package tfdeploy_test

import (
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestOutputsAreExactWhetherAppliedOrNot(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		s.module(`
			output "big" { value = 9007199254740993 }
			output "small" { value = 0.000000000000000000001 }
			output "object" { value = { z = "<a&b>", a = [true, null, 1.10], "é" = {} } }
			output "text" { value = "two\nlines \"quoted\"" }
			output "empty" { value = "" }
			output "word" { value = "null" }
			output "nothing" { value = null }
			output "hidden" {
			  value     = "x"
			  sensitive = true
			}`)
		s.exports = map[string]tfdeploy.Export{"id": {From: "deploy.big", Pattern: `\d+`}}
		for _, status := range []tfdeploy.Status{tfdeploy.StatusApplied, tfdeploy.StatusUnchanged} {
			result := s.deploy().ok().has(status)
			equal(t, result.Outputs, map[string]string{
				"big": "9007199254740993", "small": "0.000000000000000000001", "object": `{"a":[true,null,1.1],"z":"<a&b>","é":{}}`,
				"text": "two\nlines \"quoted\"", "empty": "", "word": "null",
			})
			equal(t, result.Exports["id"].Value, "9007199254740993")
		}
	})
}

// collected is the result of a deploy whose targets, a and b, have these outputs.
func collected(export tfdeploy.Export, outputs ...map[string]string) *tfdeploy.Result {
	request := tfdeploy.Request{Exports: map[string]tfdeploy.Export{"e": export}}
	var parts []*tfdeploy.Result
	for i, own := range outputs {
		host := string(rune('a' + i))
		request.Targets = append(request.Targets, tfdeploy.Target{Host: host})
		parts = append(parts, &tfdeploy.Result{Targets: []tfdeploy.TargetResult{{Host: host, Status: tfdeploy.StatusApplied, Outputs: own}}})
	}
	return tfdeploy.Collect(request, parts...)
}

func TestStringExports(t *testing.T) {
	t.Parallel()
	a, b := map[string]string{"same": "ab", "own": "1", "only": ""}, map[string]string{"same": "ab", "own": "2"}
	equal(t, collected(tfdeploy.Export{From: "deploy.same"}, a, b).Outputs, map[string]string{
		"same": "ab", "a.same": "ab", "b.same": "ab", "a.own": "1", "b.own": "2", "a.only": "",
	})
	for export, want := range map[tfdeploy.Export]string{
		{From: "deploy.same", Pattern: "a|ab"}: "ab",
		{From: "deploy.b.own"}:                 "2",
	} {
		equal(t, collected(export, a, b).Exports["e"], tfdeploy.Exported{Format: tfdeploy.ExportString, Value: want})
	}
	equal(t, collected(tfdeploy.Export{From: "deploy.a.own"}, a).Exports["e"].Value, "1")
	for export, want := range map[tfdeploy.Export]string{
		{From: "deploy.same", Pattern: "a"}: "as a whole",
		{From: "deploy.same", Pattern: "b"}: "as a whole",
		{From: "deploy.own"}:                "deploy.HOST.own",
		{From: "deploy.only"}:               `output "only" of target "b" is null or missing`,
		{From: "deploy.b.only"}:             `output "only" of target "b" is null or missing`,
		{From: "deploy.c.own"}:              `"c" is not a target`,
	} {
		wantError(t, collected(export, a, b).Err(), tfdeploy.CodeInvalidExport, want)
	}
}

func TestTargetExportsFeedTheNextDeploy(t *testing.T) {
	t.Parallel()
	export := tfdeploy.Export{From: "deploy.vms", Format: tfdeploy.ExportTargets}
	vms := func(list string) map[string]string { return map[string]string{"vms": list} }
	infra := collected(export, vms(`["vm1","vm2"]`), vms(`["vm2",{"host":"vm3","labels":{"az":"c"},"port":22,"user":null}]`))
	equal(t, infra.Exports["e"].Targets, []tfdeploy.ExportedTarget{{Host: "vm1"}, {Host: "vm2"}, {Host: "vm3", Port: 22, Labels: map[string]string{"az": "c"}}})

	results := map[string]*tfdeploy.Result{
		"infra":  infra,
		"dns":    collected(tfdeploy.Export{From: "deploy.zone"}, map[string]string{"zone": "Z1"}),
		"failed": collected(export, vms("oops")),
	}
	ref := func(name string) tfdeploy.ImportRef { return tfdeploy.ImportRef{Import: name, Export: "e"} }
	base := validRequest()
	base.Params.Vars = map[string]string{"size": "small"}
	next, err := tfdeploy.Imports{
		TargetsFrom: []tfdeploy.ImportRef{ref("infra")}, ParamsFrom: map[string]tfdeploy.ImportRef{"var.zone": ref("dns")},
	}.Resolve(base, results)
	must(t, err)
	equal(t, next.Targets[1:], []tfdeploy.Target{{Host: "vm1"}, {Host: "vm2"}, {Host: "vm3", Labels: map[string]string{"az": "c"}}})
	equal(t, next.Params.Vars, map[string]string{"size": "small", "zone": "Z1"})
	equal(t, len(base.Params.Vars), 1)

	_, err = tfdeploy.Imports{
		TargetsFrom: []tfdeploy.ImportRef{ref("dns"), ref("absent"), ref("failed"), {Import: "infra", Export: "typo"}},
		ParamsFrom:  map[string]tfdeploy.ImportRef{"var.size": ref("dns"), "max_destroy": ref("dns")},
	}.Resolve(base, results)
	wantError(t, err, tfdeploy.CodeInvalidRequest, "6 mistakes", "format string", "not given", "failed", `"typo"`, "var.size is set both", "whole number")
}

func TestAnExportNeverStandsForPartOfTheFleet(t *testing.T) {
	t.Parallel()
	has := tfdeploy.TargetResult{Host: "a", Status: tfdeploy.StatusApplied, Outputs: map[string]string{"vms": `["vm1"]`}}
	for want, lacks := range map[string]tfdeploy.TargetResult{
		"is withheld":        {Host: "b.example", Status: tfdeploy.StatusApplied, Withheld: []string{"vms"}},
		"is null or missing": {Host: "b.example", Status: tfdeploy.StatusUnchanged},
	} {
		result := tfdeploy.Collect(tfdeploy.Request{
			Targets: []tfdeploy.Target{{Host: has.Host}, {Host: lacks.Host}},
			Exports: map[string]tfdeploy.Export{
				"list": {From: "deploy.vms", Format: tfdeploy.ExportTargets},
				"one":  {From: "deploy.b.example.vms", Format: tfdeploy.ExportTargets},
				"text": {From: "deploy.vms"},
			},
		}, &tfdeploy.Result{Targets: []tfdeploy.TargetResult{has, lacks}})
		equal(t, result.Outputs, map[string]string{"a.vms": `["vm1"]`})
		equal(t, result.Exports, nil)
		equal(t, len(result.Errors), 3)
		for _, e := range result.Errors {
			wantError(t, e, tfdeploy.CodeInvalidExport, `output "vms" of target "b.example" `+want, "no target has failed")
		}
	}
}

func TestExportsThatCannotSucceedAreRefusedBeforeThePlan(t *testing.T) {
	t.Parallel()
	check := func(from string, declared map[string]bool) error {
		return tfdeploy.CheckExportsAgainst(tfdeploy.Request{
			Targets: []tfdeploy.Target{{Host: "north.example"}, {Host: "south"}}, Exports: map[string]tfdeploy.Export{"e": {From: from}},
		}, declared)
	}
	declared := map[string]bool{"name": false, "password": true}
	must(t, check("deploy.name", declared))
	must(t, check("deploy.north.example.name", declared))
	for from, want := range map[string][]string{
		"deploy.nume":       {`no output "nume"`, `nearest is "name"`},
		"deploy.south.nume": {`no output "nume"`},
		"deploy.password":   {`"password" is sensitive`},
		"deploy.soth.name":  {`"soth" is not a target`, `nearest is "south"`},
	} {
		wantError(t, check(from, declared), tfdeploy.CodeInvalidExport, append(want, "nothing was applied")...)
	}
	wantError(t, check("deploy.name", nil), tfdeploy.CodeInvalidExport, "declare it")
}

func TestCollectCoversTheWholeFleet(t *testing.T) {
	t.Parallel()
	request := tfdeploy.Request{
		Tenant: "acme", Application: "shop", Environment: "prod", Artifact: tfdeploy.Artifact{Name: "net", Version: "1"},
		Targets: []tfdeploy.Target{{Host: "a"}, {Host: "b"}}, Exports: map[string]tfdeploy.Export{"e": {From: "deploy.x"}},
	}
	part := func(host string, status tfdeploy.Status) *tfdeploy.Result {
		return &tfdeploy.Result{
			Targets:  []tfdeploy.TargetResult{{Host: host, Status: status, Outputs: map[string]string{"x": "1"}}},
			Warnings: []tfdeploy.Warning{{Code: tfdeploy.WarningEngine, Target: host, Message: "all"}},
		}
	}
	half := outcome{Result: tfdeploy.Collect(request, part("b", tfdeploy.StatusPlanned), nil, part("b", tfdeploy.StatusApplied)), t: t}
	half.has(tfdeploy.StatusSkipped, tfdeploy.StatusApplied)
	equal(t, half.Outputs, map[string]string{"b.x": "1"})
	equal(t, half.Exports, nil)
	equal(t, half.Warnings, []tfdeploy.Warning{{Code: tfdeploy.WarningEngine, Target: "b", Message: "all"}})

	whole := tfdeploy.Collect(request, half.Result, part("a", tfdeploy.StatusUnchanged))
	equal(t, whole.Exports["e"].Value, "1")
	equal(t, whole.Release, tfdeploy.ReleaseName{Tenant: "acme", Application: "shop", Environment: "prod", Artifact: "net", Version: "1"})
	equal(t, whole.Warnings, []tfdeploy.Warning{{Code: tfdeploy.WarningEngine, Message: "all"}})
}

package rollout_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// fleet makes a request of hosts named REGION-ZONE, with an optional -SUFFIX.
func fleet(hosts ...string) tfdeploy.Request {
	req := tfdeploy.Request{Application: "shop", Environment: "prod", Artifact: tfdeploy.Artifact{Name: "net"}}
	for _, host := range hosts {
		labels := map[string]string{}
		for i, value := range strings.Split(host, "-") {
			if value != "" {
				labels[[]string{"region", "az", "n"}[i]] = value
			}
		}
		req.Targets = append(req.Targets, tfdeploy.Target{Host: host, Labels: labels})
	}
	return req
}

func config(t *testing.T, text string) (cfg rollout.Config) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&cfg); err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestStages(t *testing.T) {
	t.Parallel()
	const world = "us-b us-a eu-a eu-b eu-c ap-a"
	for name, c := range map[string]struct {
		hosts, config string
		want          []string
	}{
		"no waves": {"us-b us-a", `{}`, []string{"all [{[us-b us-a] 1}]"}},
		"conditions": {world, `{"waves": [
			{"name": "a", "select": "region = eu, az!=c"},
			{"name": "b", "select": "region in (us, ap),az notin(b)"},
			{"name": "c", "select": "az in (b,c), region==us"},
			{"name": "d", "select": "az=c, missing!=x, missing notin (y)"}]}`,
			[]string{"a [{[eu-a eu-b] 1}]", "b [{[us-a ap-a] 1}]", "c [{[us-b] 1}]", "d [{[eu-c] 1}]"}},
		"listed regions go first": {world, `{"waves": [{"name": "w", "by": "region", "regions": ["us", "sa"]}]}`,
			[]string{"w (us) [{[us-b us-a] 1}]", "w (ap) [{[ap-a] 1}]", "w (eu) [{[eu-a eu-b eu-c] 1}]"}},
		"the rollout's regions follow the wave's": {world, `{"regions": ["us", "eu"], "waves": [{"name": "w", "by": "region", "regions": ["eu"]}]}`,
			[]string{"w (eu) [{[eu-a eu-b eu-c] 1}]", "w (us) [{[us-b us-a] 1}]", "w (ap) [{[ap-a] 1}]"}},
		"a wave's own limit": {world, `{"regions": ["us"], "maxUnavailable": 2, "waves": [
			{"name": "a", "select": "region=eu", "maxUnavailable": "100%"}, {"name": "b", "select": "region!=eu"}]}`,
			[]string{"a [{[eu-a eu-b eu-c] 3}]", "b [{[us-b us-a ap-a] 2}]"}},
		"parallel regions": {world, `{"maxUnavailable": 2, "waves": [{"name": "w", "by": "region", "parallelRegions": 2}]}`,
			[]string{"w (ap, eu) [{[ap-a] 1} {[eu-a eu-b eu-c] 2}]", "w (us) [{[us-b us-a] 2}]"}},
		"zones of parallel regions": {world, `{"waves": [{"name": "w", "by": "az", "regions": ["us", "eu"], "parallelRegions": 2}]}`,
			[]string{"w (us/a, eu/a) [{[us-a] 1} {[eu-a] 1}]", "w (us/b, eu/b) [{[us-b] 1} {[eu-b] 1}]", "w (eu/c) [{[eu-c] 1}]", "w (ap/a) [{[ap-a] 1}]"}},
		"zones without regions": {"-b -a", `{"waves": [{"name": "w", "by": "az"}]}`, []string{"w (a) [{[-a] 1}]", "w (b) [{[-b] 1}]"}},
		"a percentage rounds down, to at least one": {world, `{"maxUnavailable": "70%", "waves": [{"name": "w", "by": "region"}]}`,
			[]string{"w (ap) [{[ap-a] 1}]", "w (eu) [{[eu-a eu-b eu-c] 2}]", "w (us) [{[us-b us-a] 1}]"}},
	} {
		t.Run(name, func(t *testing.T) {
			stages, err := rollout.Stages(fleet(strings.Fields(c.hosts)...), config(t, c.config))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, stage := range stages {
				var batches []string
				for _, batch := range stage.Batches {
					batches = append(batches, fmt.Sprintf("{%v %d}", batch.Hosts, batch.AtOnce))
				}
				got = append(got, fmt.Sprint(stage.Label, " ", batches))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	_, err := rollout.Stages(fleet("eu-a", "us-a", "ap", "-x", "sa-x"), config(t, `{
		"waves": [
			{"name": "one", "select": "region in (eu, ap)", "by": "az", "bake": "24h1s", "regions": ["eu", "eu"]},
			{"name": "one", "select": "region=eu", "by": "rack", "parallelRegions": -1},
			{"name": "empty", "select": "region=mars", "regions": ["eu"], "bake": "-1s"},
			{"select": "az=x", "by": "az"}],
		"maxUnavailable": "101%", "approvalsBetween": ["two"], "approvalTimeout": "-1h", "onFailure": "rollback-wave",
		"health": {"interval": "-1s", "failuresToStop": -1, "probes": [
			{"url": "ftp://admin:hunter2@host"}, {"url": "http://{hots}/"}, {"url": "http://h/{labels.rack}"}, {"url": "http://h", "expectStatus": 42}]}}`))
	wantError(t, err, tfdeploy.CodeInvalidRequest,
		`no label "az": ["ap"]`, `no label "region": ["-x"]`, "bake is 24h0m1s", "bake is -1s", "a region twice", `two waves are named "one"`,
		`by is "rack"`, "parallelRegions is -1", `"empty" is empty`, "need by: region", "wave 4 needs a name", `no wave selects: ["us-a"]`,
		"eu-a in one and one", `maxUnavailable is "101%"`, `names "two"`, "approvalTimeout", "no automatic rollback",
		"interval is -1s", "failuresToStop is -1", "probe 1: the url", "{hots}", `no label "rack"`, "expectStatus is 42")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a password is in: %v", err)
	}
}

func TestMalformedValues(t *testing.T) {
	t.Parallel()
	for _, selector := range []string{"region", "region=", "=eu", "a=b,", "a in ()", "a in (b,)", "a in b", "a in (b", "a=b=c", "a=b c=d", "!a"} {
		_, err := rollout.Stages(fleet("eu"), rollout.Config{Waves: []rollout.Wave{{Name: "w", Select: selector}}})
		wantError(t, err, tfdeploy.CodeInvalidRequest, "is not a condition")
	}
	for _, limit := range []string{`0`, `-1`, `1.5`, `"0%"`, `"%"`, `"many"`} {
		_, err := rollout.Stages(fleet("eu"), config(t, `{"maxUnavailable": `+limit+`}`))
		wantError(t, err, tfdeploy.CodeInvalidRequest, "maxUnavailable")
	}
	_, err := rollout.Stages(fleet("eu"), rollout.Config{OnFailure: "continue"})
	wantError(t, err, tfdeploy.CodeInvalidRequest, "can only be stop")
	if err := json.Unmarshal([]byte(`{"approvalTimeout": "3 days"}`), new(rollout.Config)); err == nil {
		t.Error("3 days was read as a duration")
	}
}

func TestConfigSurvivesJSON(t *testing.T) {
	t.Parallel()
	cfg := config(t, `{"waves": [{"name": "w", "bake": "90m"}], "maxUnavailable": 3, "onFailure": "stop",
		"health": {"interval": "1.5s", "probes": [{"url": "http://h", "expectStatus": 204}]}}`)
	text, err := json.Marshal(cfg)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(cfg, config(t, string(text))); diff != "" || time.Duration(cfg.Waves[0].Bake) != 90*time.Minute {
		t.Errorf("%s\n%s", text, diff)
	}
}

func TestEachTargetIsInExactlyOneStage(t *testing.T) {
	t.Parallel()
	regions := rapid.SampledFrom([]string{"ap", "eu", "sa", "us"})
	property := rapid.MakeFuzz(func(t *rapid.T) {
		var hosts []string
		for i := range rapid.IntRange(1, 40).Draw(t, "targets") {
			hosts = append(hosts, fmt.Sprintf("%s-%d-%d", regions.Draw(t, "region"), rapid.IntRange(1, 4).Draw(t, "zone"), i))
		}
		req := fleet(hosts...)
		cfg := rollout.Config{MaxUnavailable: rapid.SampledFrom([]rollout.Limit{"", "3", "1%", "50%"}).Draw(t, "limit")}
		for i, target := range req.Targets {
			name := fmt.Sprint(rapid.IntRange(0, min(i, 3)).Draw(t, "wave"))
			target.Labels["wave"] = name
			if slices.ContainsFunc(cfg.Waves, func(w rollout.Wave) bool { return w.Name == name }) {
				continue
			}
			wave := rollout.Wave{Name: name, Select: "wave=" + name, By: rapid.SampledFrom([]string{"", "region", "az"}).Draw(t, "by")}
			if wave.By != "" {
				wave.Regions = rapid.SliceOfNDistinct(regions, 0, 3, rapid.ID).Draw(t, "order")
				wave.ParallelRegions = rapid.IntRange(0, 5).Draw(t, "parallel")
			}
			cfg.Waves = append(cfg.Waves, wave)
		}
		stages, err := rollout.Stages(req, cfg)
		if err != nil {
			t.Fatal(err)
		}
		var staged []string
		for _, stage := range stages {
			staged = append(staged, stage.Hosts()...)
			for _, batch := range stage.Batches {
				if batch.AtOnce < 1 || batch.AtOnce > len(batch.Hosts) {
					t.Fatalf("%s applies %d of %v at once", stage.Label, batch.AtOnce, batch.Hosts)
				}
				for _, host := range batch.Hosts {
					if wave := req.Targets[slices.Index(hosts, host)].Labels["wave"]; wave != stage.Wave {
						t.Fatalf("%s of wave %s is in %s", host, wave, stage.Label)
					}
				}
			}
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(hosts)), slices.Sorted(slices.Values(staged))); diff != "" {
			t.Fatal(diff)
		}
	})
	seeded := rand.NewChaCha8([32]byte{})
	for range 200 {
		input := make([]byte, 1<<14)
		_, _ = seeded.Read(input)
		property(t, input)
	}
}

func wantError(t *testing.T, err error, code tfdeploy.Code, words ...string) {
	t.Helper()
	if found := tfdeploy.Errors(err); len(found) != 1 || found[0].Code != code {
		t.Fatalf("got %v, want one error with the code %s", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is not in:\n%v", word, err)
		}
	}
}

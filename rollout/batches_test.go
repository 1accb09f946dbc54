package rollout_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

func TestEachBatchButTheLastBakes(t *testing.T) {
	t.Parallel()
	const first = "0s [eu-a eu-b] [eu-c eu-d eu-e], 0s [us-a] [], "
	for name, c := range map[string]struct{ batchBake, colours, log, red string }{
		"green":       {"1m", "", first + "1m0s G, 1m0s [eu-c eu-d] [], 2m0s G, 2m0s [eu-e] [], 2m0s G", ""},
		"one reading": {"0s", "", first + "0s G, 0s [eu-c eu-d] [], 0s G, 0s [eu-e] [], 0s G", ""},
		"red":         {"1m", "GR", first + "1m0s G, 1m0s [eu-c eu-d] [], 2m0s R", "w (eu, us), batch 2"},
	} {
		t.Run(name, func(t *testing.T) {
			var r trial
			req := fleet("eu-a", "eu-b", "eu-c", "eu-d", "eu-e", "us-a")
			schedule, err := rollout.Schedule(req, config(t, `{"health": {"interval": "1m"}, "waves": [
				{"name": "w", "by": "region", "parallelRegions": 2, "maxUnavailable": 2, "batchBake": "`+c.batchBake+`"}]}`),
				rollout.WithClock(&r), r.gate(c.colours))
			if err != nil {
				t.Fatal(err)
			}
			wantReading(t, schedule(t.Context(), req, func(_ context.Context, stage ...tfdeploy.Batch) ([]tfdeploy.TargetResult, error) {
				for _, batch := range stage {
					r.note(fmt.Sprint(batch.Hosts, batch.Later))
				}
				return nil, nil
			}), c.red)
			r.want(t, c.log)
		})
	}
}

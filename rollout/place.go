package rollout

import (
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
)

// A place is a target's region and zone. Either is empty without its label.
type place struct{ region, zone string }

func (p place) String() string { return strings.Trim(p.region+"/"+p.zone, "/") }

// placesOf lists each place once, in the targets' order.
func placesOf(targets []tfdeploy.Target) []place {
	var places []place
	seen := map[place]bool{}
	for _, target := range targets {
		if p := (place{target.Labels[byRegion], target.Labels[byZone]}); !seen[p] {
			places, seen[p] = append(places, p), true
		}
	}
	return places
}

func (at Checkpoint) places() []place {
	inStage := map[string]bool{}
	for _, host := range at.Stage.Hosts() {
		inStage[host] = true
	}
	return placesOf(slices.DeleteFunc(slices.Clone(at.Request.Targets), func(t tfdeploy.Target) bool { return !inStage[t.Host] }))
}

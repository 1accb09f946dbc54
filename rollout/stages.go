package rollout

import (
	"maps"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
)

// The labels that a wave can be split by.
const (
	byRegion = "region"
	byZone   = "az"
)

// A Stage is the targets that are planned and guarded together, and then applied.
type Stage struct {
	// Number counts the rollout's stages from 1.
	Number int    `json:"number"`
	Wave   string `json:"wave"`
	// Label is for people: the wave's name, and the regions or zones if it is split.
	Label   string           `json:"label"`
	Batches []tfdeploy.Batch `json:"batches"`
	Bake    Duration         `json:"bake,omitempty"`
	// Approval says that the rollout waits for a yes after this stage's bake.
	Approval bool `json:"approval,omitempty"`
}

// Hosts lists the hosts of all batches.
func (s Stage) Hosts() []string {
	var hosts []string
	for _, batch := range s.Batches {
		hosts = append(hosts, batch.Hosts...)
	}
	return hosts
}

// Stages splits the request's targets into stages. Its error has the code
// [tfdeploy.CodeInvalidRequest] and lists every mistake in cfg.
func Stages(req tfdeploy.Request, cfg Config) ([]Stage, error) {
	if len(cfg.Waves) == 0 {
		cfg.Waves = []Wave{{Name: "all"}}
	}
	var wrong mistakes
	wrong.checkConfig(req, cfg)
	members := wrong.assign(req.Targets, cfg.Waves)
	if err := wrong.err(); err != nil {
		return nil, err
	}
	var stages []Stage
	for i, wave := range cfg.Waves {
		for _, groups := range wave.split(members[i]) {
			stages = append(stages, wave.stage(len(stages)+1, groups, cfg.MaxUnavailable))
		}
		stages[len(stages)-1].Approval = slices.Contains(cfg.ApprovalsBetween, wave.Name)
	}
	return stages, nil
}

// A group is the targets of one region or zone, or of a wave that is not split.
type group struct {
	name    string
	targets []tfdeploy.Target
}

// split returns the groups of each of the wave's stages.
func (w Wave) split(targets []tfdeploy.Target) [][]group {
	if w.By == "" {
		return [][]group{{{targets: targets}}}
	}
	var stages [][]group
	for regions := range slices.Chunk(groupBy(byRegion, targets, w.Regions), max(1, w.ParallelRegions)) {
		if w.By == byRegion {
			stages = append(stages, regions)
		} else {
			stages = append(stages, zoneByZone(regions)...)
		}
	}
	return stages
}

// zoneByZone puts each region's k-th zone in stage k.
func zoneByZone(regions []group) [][]group {
	var stages [][]group
	for _, region := range regions {
		for k, zone := range groupBy(byZone, region.targets, nil) {
			if k == len(stages) {
				stages = append(stages, nil)
			}
			if region.name != "" {
				zone.name = region.name + "/" + zone.name
			}
			stages[k] = append(stages[k], zone)
		}
	}
	return stages
}

// groupBy has a group for each value of a label: those in first, then the rest alphabetically.
func groupBy(label string, targets []tfdeploy.Target, first []string) []group {
	byValue := map[string][]tfdeploy.Target{}
	for _, target := range targets {
		byValue[target.Labels[label]] = append(byValue[target.Labels[label]], target)
	}
	var groups []group
	for _, value := range slices.Concat(first, slices.Sorted(maps.Keys(byValue))) {
		if members, ok := byValue[value]; ok {
			groups = append(groups, group{value, members})
			delete(byValue, value)
		}
	}
	return groups
}

func (w Wave) stage(number int, groups []group, limit Limit) Stage {
	stage := Stage{Number: number, Wave: w.Name, Label: w.Name, Bake: w.Bake}
	var names []string
	for _, g := range groups {
		var batch tfdeploy.Batch
		batch.AtOnce, _ = limit.of(len(g.targets))
		for _, target := range g.targets {
			batch.Hosts = append(batch.Hosts, target.Host)
		}
		stage.Batches = append(stage.Batches, batch)
		names = append(names, g.name)
	}
	if w.By != "" {
		stage.Label += " (" + strings.Join(names, ", ") + ")"
	}
	return stage
}

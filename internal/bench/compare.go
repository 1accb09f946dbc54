package main

import (
	"fmt"
	"net/http"
	"slices"
)

// A runner does one contender's work on its fleet.
type runner interface {
	deploy(*meter) claim
	drift(*meter) claim
}

type contender struct {
	name, title string
	// setUp is not measured.
	setUp func(fleet) runner
}

// yardstick is the contender that ratios refer to.
const yardstick = "terragrunt"

var contenders = []contender{
	{"steps", "the six steps", newSteps},
	{yardstick, "Terragrunt", newTerragrunt},
	{"tfdeploy", "tfdeploy", func(f fleet) runner { return host{fleet: f} }},
	{"cached", "tfdeploy, schema cache", func(f fleet) runner { return host{fleet: f, schemaCache: true} }},
	{"floor", "floor", newFloor},
}

func contenderNames() (names []string) {
	for _, c := range contenders {
		names = append(names, c.name)
	}
	return names
}

// A round is one piece of work. It checks that the work was done, and returns its cost.
type round struct {
	title string
	play  func(fleet, runner) cost
}

var (
	firstDeploy = round{"first deploy", func(f fleet, r runner) cost { return checkedDeploy(f, r, f.hosts) }}
	rerun       = round{"re-run", func(f fleet, r runner) cost { return checkedDeploy(f, r, nil) }}
	driftCheck  = round{"drift check", checkedDrift}
)

func checkedDeploy(f fleet, r runner, changed []string) cost {
	var got claim
	spent := measure(f.t, func(m *meter) { got = r.deploy(m) })
	f.checkDeploy(got, changed)
	return spent
}

// checkedDrift deletes one target's bucket, which the contender must notice.
func checkedDrift(f fleet, r runner) cost {
	f.askBucket(http.MethodDelete, f.hosts[0])
	var got claim
	spent := measure(f.t, func(m *meter) { got = r.drift(m) })
	f.checkChanged(got, f.hosts[:1])
	return spent
}

// compare has each contender play every round on a fleet of its own.
func (b bench) compare(w *workload, targets int) {
	rounds := []round{firstDeploy, rerun}
	if w.moto != nil {
		rounds = append(rounds, driftCheck)
	}
	chosen := slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return !slices.Contains(b.contenders, c.name) })
	w.warmUp()
	costs := map[string][]cost{}
	for _, c := range chosen {
		f := w.fleet(c.name, targets)
		r := c.setUp(f)
		for _, round := range rounds {
			spent := round.play(f, r)
			b.t.Logf("%s, %s, %s: %s s, %s s of CPU", w.title, c.title, round.title, seconds(spent.wall), seconds(spent.cpu))
			costs[c.name] = append(costs[c.name], spent)
		}
	}

	t := b.table(fmt.Sprint(targets, " ", w.title), 2, "work", "contender", "wall s", "CPU s", "speed, wall", "speed, CPU", "peak MB")
	for i, round := range rounds {
		for _, c := range chosen {
			own, wall, cpu := costs[c.name][i], "", ""
			if other := costs[yardstick]; other != nil {
				wall, cpu = ratio(other[i].wall, own.wall), ratio(other[i].cpu, own.cpu)
			}
			t.row(round.title, c.title, seconds(own.wall), seconds(own.cpu), wall, cpu, megabytes(own.memory))
		}
	}
}

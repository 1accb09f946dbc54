package summary

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const diffOpening, diffClosing = "\n```diff\n", "```\n"

// An item is one line of a group, or a group that has none.
type item struct {
	group *group
	line  *line
}

// rank puts groups without lines first, since there are only one or two for each status.
func (it item) rank() int {
	if it.line == nil {
		return rankFailed - 1
	}
	return it.line.rank()
}

func byGravity(groups []*group) []item {
	var items []item
	for _, g := range groups {
		if len(g.lines) == 0 {
			items = append(items, item{group: g})
		}
		for i := range g.lines {
			items = append(items, item{g, &g.lines[i]})
		}
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.rank() - b.rank() })
	return items
}

// fitGroups writes lines as Markdown, the gravest of all groups first, until the
// next does not fit, and gives the room that is left to the diffs. It also counts
// the rest, in words.
func fitGroups(groups []*group, budget int) (body, leftOut string) {
	shown, dropped := map[*group][]string{}, map[int]int{}
	for _, it := range byGravity(groups) {
		text := ""
		if it.line != nil {
			// No line can close the fence, because each starts with its kind.
			text = clip(it.line.format(0), longestLine) + "\n"
		}
		if budget -= len(text); shown[it.group] == nil && budget >= 0 {
			budget -= len(it.group.heading() + diffOpening + diffClosing + more(len(it.group.lines)))
		}
		if budget >= 0 {
			shown[it.group] = append(shown[it.group], text)
		} else if it.line != nil {
			dropped[it.rank()] += len(it.group.hosts)
		}
	}

	var b strings.Builder
	hidden := 0
	folds, droppedDiffs := fitDiffs(groups, budget)
	for _, g := range groups {
		switch lines := shown[g]; {
		case lines == nil:
			hidden += len(g.hosts)
		case len(g.lines) == 0:
			b.WriteString(g.heading())
		default:
			b.WriteString(g.heading() + diffOpening + strings.Join(lines, "") + more(len(g.lines)-len(lines)) + diffClosing)
		}
		b.WriteString(folds[g])
	}
	return b.String(), countLeftOut(dropped, droppedDiffs, hidden)
}

func (g *group) heading() string {
	return "\n#### " + names(g.hosts, clippedCode, namesBudget) + ": " + g.verdict + "\n"
}

func countLeftOut(linesByRank map[int]int, diffs, targets int) string {
	var parts []string
	for _, rank := range slices.Sorted(maps.Keys(linesByRank)) {
		var kind string
		switch rank {
		case rankFailed:
			kind = "failed"
		case rankUnknown:
			kind = "other"
		default:
			kind = gravity[rank]
		}
		parts = append(parts, fmt.Sprint(linesByRank[rank], " ", kind))
	}
	if diffs > 0 {
		parts = append(parts, amount(diffs, "diff"))
	}
	if targets > 0 {
		parts = append(parts, "with all of "+amount(targets, "target"))
	}
	return strings.Join(parts, ", ")
}

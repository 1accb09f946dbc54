package summary

import (
	"fmt"
	"slices"
	"strings"
)

// The sizes of a folded diff, in bytes.
const (
	foldFrame       = 150 // all but its lines and fences
	longestDiffLine = 2_000
	smallestShare   = 8_000 // Less of a diff would tell a reader nothing.
)

// fitDiffs folds the groups' diffs within the budget. Those that are too long get
// equal shares, and the gravest groups come first if there is too little for all.
func fitDiffs(groups []*group, budget int) (folds map[*group]string, leftOut int) {
	folds = map[*group]string{}
	var sizes []int
	for _, g := range groups {
		if g.diff != "" {
			sizes = append(sizes, len(fold(g.diff, budget)))
		}
	}
	share := max(fairShare(sizes, budget)+foldFrame, smallestShare)
	for _, g := range groups {
		if g.diff == "" {
			continue
		}
		if folds[g] = fold(g.diff, min(share, budget)); folds[g] == "" {
			leftOut++
		}
		budget -= len(folds[g])
	}
	return folds, leftOut
}

// fairShare is what each of the larger sizes gets, once the smaller have all that they need.
func fairShare(sizes []int, budget int) int {
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := budget / (len(sizes) - i); size > share {
			return share
		}
		budget -= size
	}
	return pageBudget
}

// fold sets as many lines of a diff as the budget allows. It is empty if that is none.
func fold(diff string, budget int) string {
	var shown strings.Builder
	fence, lines, all := "```", 0, strings.Count(diff, "\n")+1
	for line := range strings.SplitSeq(diff, "\n") {
		line = clip(line, longestDiffLine) + "\n"
		longer := fence
		for strings.Contains(line, longer) { // Only a fence as long as its own can close a block.
			longer += longer
		}
		if foldFrame+2*len(longer)+shown.Len()+len(line) > budget {
			break
		}
		fence, lines = longer, lines+1
		shown.WriteString(line)
	}
	title := "Diff"
	if lines == 0 {
		return ""
	} else if lines < all {
		title = fmt.Sprintf("Diff, cut for size: the first %d of %d lines", lines, all)
	}
	return fmt.Sprintf("\n<details><summary>%s</summary>\n\n%shcl\n%s%s\n\n</details>\n", title, fence, shown.String(), fence)
}

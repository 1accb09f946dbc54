package diff

import (
	"strconv"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/manent-deployer/tfdeploy/internal/redact"
)

// How much that does not change is shown on each side of a change.
const (
	contextItems = 1
	contextLines = 2
)

// An alignment prints two sequences as the edits between them.
type alignment struct {
	context int
	kept    func(before, after int)
	skipped func(n int)
	edited  func(lcs.Diff)
}

// print costs linear time, since the search gives up after a fixed number of edits.
// What lies between those is then one large edit.
func (a alignment) print(before, after []string) {
	var done lcs.Diff
	// between prints what stays, from the last edit up to an index of before.
	between := func(end, leading, trailing int) {
		n := end - done.End
		if n <= leading+trailing+min(a.context, 1) { // A remark would take the one line that it saves.
			leading, trailing = n, 0
		}
		for i := range leading {
			a.kept(done.End+i, done.ReplEnd+i)
		}
		a.skipped(n - leading - trailing)
		for i := n - trailing; i < n; i++ {
			a.kept(done.End+i, done.ReplEnd+i)
		}
	}
	leading := 0
	for _, edit := range lcs.DiffLines(before, after) {
		between(edit.Start, leading, a.context)
		a.edited(edit)
		done, leading = edit, a.context
	}
	between(len(before), leading, 0)
}

func (p *printer) items(at place, c pair) {
	before, after := c.before.items, c.after.items
	context := contextItems
	for _, item := range after {
		if item.is(object) || item.is(list) || item.hasLines() {
			context = 0 // It would drown the change.
		}
	}
	alignment{
		context: context,
		kept:    func(i, j int) { p.kept(at.item(), pair{before[i], after[j]}) },
		skipped: func(n int) { p.unchanged(at.depth+1, n, "element") },
		edited:  func(e lcs.Diff) { p.editedItems(at.item(), before[e.Start:e.End], after[e.ReplStart:e.ReplEnd]) },
	}.print(hashes(before), hashes(after))
}

func hashes(items []*value) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = strconv.FormatUint(item.hash, 36)
	}
	return all
}

// editedItems takes items in the same place for one that changes, if as many go as come.
// Otherwise a guess at which became which could mislead.
func (p *printer) editedItems(at place, gone, added []*value) {
	if len(gone) == len(added) {
		for i := range gone {
			if item := (pair{gone[i], added[i]}); item.same() {
				p.kept(at, item)
			} else {
				p.change(at, item)
			}
		}
		return
	}
	for _, item := range gone {
		p.whole(at, "-", p.alone(item))
	}
	for _, item := range added {
		p.whole(at, "+", item)
	}
}

func (p *printer) lines(depth int, before, after []string) {
	alignment{
		context: contextLines,
		kept:    func(i, _ int) { p.line(depth, "", redact.Printable(before[i])) },
		skipped: func(n int) { p.unchanged(depth, n, "line") },
		edited: func(e lcs.Diff) {
			added := after[e.ReplStart:e.ReplEnd]
			for i, line := range before[e.Start:e.End] {
				if p.distrustsState && i >= len(added) && line != "" {
					line = earlierValue
				}
				p.line(depth, "-", redact.Printable(line))
			}
			for _, line := range added {
				p.line(depth, "+", redact.Printable(line))
			}
		},
	}.print(before, after)
}

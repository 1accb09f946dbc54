package target

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/address"
	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/spec"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// An operation becomes flags and blocks of an ordinary plan, and never a state
// command, which no guard would see.
type operation spec.Operation

var anchor, _ = address.Parse(module.Anchor)

// flags returns the plan command with the operation's part of it.
func (o operation) flags(cmd tf.Plan) tf.Plan {
	cmd.Destroy, cmd.RefreshOnly, cmd.Only, cmd.Replace = o.Retire, o.RefreshOnly, o.Resources, o.Replace
	if o.isNarrowed() {
		cmd.Only = append(slices.Clip(cmd.Only), anchor)
	}
	return cmd
}

func (o operation) isNarrowed() bool { return len(o.Resources) > 0 }

// needsDeployed reports whether the operation has nothing to do where nothing was deployed.
func (o operation) needsDeployed() bool { return o.Retire || o.RefreshOnly }

// declare adds the operation's blocks to the module in dir.
func (o operation) declare(dir string, program tf.Program) error {
	statements := module.NewStatements()
	for _, adoption := range o.Adopt {
		statements.Import(adoption.To.Traversal(), adoption.ID)
	}
	for _, move := range o.Move {
		statements.Move(move.From.Traversal(), move.To.Traversal())
	}
	for i, from := range o.Forget {
		if from.HasKey() { // A removed block takes no key, so the instance first moves to an address without one.
			statements.Move(from.Traversal(), wayOut(from, i).Traversal())
			from = wayOut(from, i)
		}
		statements.Forget(from.Traversal(), program.TakesRemovedLifecycle())
	}
	return statements.AddTo(dir)
}

func wayOut(from address.Address, i int) address.Address {
	return from.Sibling(fmt.Sprint(module.ForgottenPrefix, i))
}

// list returns a plan's changes under the addresses that the operator knows.
func (o operation) list(shown *changes.Plan) []changes.Change {
	if o.RefreshOnly {
		return shown.Refreshes()
	}
	list := shown.List()
	for i, c := range list {
		for n, from := range o.Forget {
			if from.HasKey() && c.Previous != "" && wayOut(from, n).Contains(c.Address) {
				list[i].Address, list[i].Previous = c.Previous, ""
			}
		}
		switch {
		case o.Retire && c.Action == changes.Delete:
			list[i].Reason = "retired"
		case c.Action == changes.Forget && spec.Operation(o).AsksFor(list[i]):
			list[i].Reason = "on request"
		}
	}
	return changes.Sorted(list)
}

// receipts stand for the moves and the addresses to forget. The state keeps them
// until its next deploy, which is how a repeat is told from a mistyped address.
func (o operation) receipts() (all []string) {
	for _, move := range o.Move {
		all = append(all, receipt(move.From, move.To))
	}
	for _, from := range o.Forget {
		all = append(all, receipt(from))
	}
	return all
}

func receipt(of ...address.Address) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", of)))
}

// unmatched returns the addresses that mean nothing to this target's plan.
func (o operation) unmatched(ctx context.Context, list []changes.Change, start state.Start) (idle []string) {
	anyChange := func(match func(changes.Change) bool) bool { return slices.ContainsFunc(list, match) }
	need := func(a address.Address, matched bool) {
		if !matched && !slices.Contains(idle, a.String()) {
			idle = append(idle, a.String())
		}
	}
	for _, a := range o.Resources {
		need(a, start.Has(a.Contains) || anyChange(func(c changes.Change) bool { return a.Contains(c.Address) }))
	}
	for _, a := range o.Replace {
		need(a, anyChange(func(c changes.Change) bool { return c.Action == changes.Replace && a.Is(c.Address) }))
	}
	for _, adoption := range o.Adopt {
		imported := anyChange(func(c changes.Change) bool { return c.Imports && adoption.To.Is(c.Address) })
		need(adoption.To, imported || start.Has(adoption.To.Is))
		if !imported && start.Has(adoption.To.Is) {
			progress.Warn(ctx, progress.NotAdopted, "the state has %s already, so nothing was adopted for it", adoption.To)
		}
	}
	earlier, _ := recordIn(start.State)
	for _, move := range o.Move {
		need(move.From, slices.Contains(earlier.Receipts, receipt(move.From, move.To)) || anyChange(func(c changes.Change) bool { return move.From.Contains(c.Previous) }))
	}
	for _, a := range o.Forget {
		need(a, slices.Contains(earlier.Receipts, receipt(a)) ||
			anyChange(func(c changes.Change) bool { return c.Action == changes.Forget && a.Contains(c.Address) }))
	}
	return idle
}

// checkMoves refuses a move that the engine would plan as a destroy.
func (o operation) checkMoves(list []changes.Change) error {
	for _, move := range o.Move {
		moved, kept := 0, 0
		for _, c := range list {
			switch {
			case move.From.Contains(c.Previous):
				if moved++; c.Action != changes.Delete {
					kept++
				}
			case c.Action == changes.Delete && move.From.Contains(c.Address):
				return fault.New(fault.InvalidRequest, "the state has an object at %s already, so %s would be destroyed, and not moved there; nothing was applied", move.To, c.Address).
					Advise("fix the address, or first move that object away")
			}
		}
		if moved > 0 && kept == 0 {
			return fault.New(fault.InvalidRequest, "the module has no %s, so moving %s there would destroy it; nothing was applied", move.To, move.From).Advise("fix the address")
		}
	}
	return nil
}

package tfdeploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/engine"
	"github.com/manent-deployer/tfdeploy/internal/state"
	"github.com/manent-deployer/tfdeploy/internal/tree"
)

// shownPlan, in the sandbox, is the plan as JSON.
const shownPlan = "plan.json"

// A Plan holds every target's saved plan, all of them guarded. Its files hold
// secrets, so close it when it is no longer needed. It is safe for concurrent use.
type Plan struct {
	mu     sync.Mutex
	req    Request
	result *Result
	call   *call  // nil once the plan cannot be applied
	fate   string // why not
}

func (c *call) intoPlan(result *Result, err error) (*Plan, error) {
	plan := &Plan{req: c.req, result: result, call: c}
	if err != nil {
		c.close()
		plan.call, plan.fate = nil, "was refused or has failed"
	}
	return plan, err
}

// Result says what is planned or, after [Deployer.Apply], what was done.
func (p *Plan) Result() *Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}

// Close removes the plan's files. It does nothing to a plan that has failed, is
// closed already, or was given to [Deployer.Apply].
func (p *Plan) Close() error {
	c, err := p.take("was closed")
	if err != nil {
		return nil //nolint:nilerr // There is nothing to close.
	}
	return c.cleanUp()
}

// take hands the plan's call to its only user.
func (p *Plan) take(fate string) (*call, error) {
	if p == nil {
		return nil, newError(CodeInvalidRequest, "the plan is nil")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c, err := p.usable()
	if err == nil {
		p.call, p.fate = nil, fate
	}
	return c, err
}

func (p *Plan) usable() (*call, error) {
	if p.call == nil {
		return nil, newError(CodeInvalidRequest, "this plan %s; make a new one", cmp.Or(p.fate, "is empty"))
	}
	return p.call, nil
}

func (p *Plan) request() Request {
	if p == nil {
		return Request{}
	}
	return p.req
}

func (p *Plan) setResult(result *Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result = result
}

func (c *call) checkExpiry(context.Context) error {
	if time.Now().After(c.expires) {
		return newError(CodePlanExpired, "the plan expired at %s, and no more of it is applied; plan again", c.expires.UTC().Format(time.RFC3339))
	}
	return nil
}

func (c *call) planAll(ctx context.Context) error { return c.each(ctx, c.runs, (*run).plan) }

func (r *run) planDir() string  { return filepath.Join(r.call.plansDir(), r.name) }
func (r *run) planFile() string { return filepath.Join(r.planDir(), "plan") }

// madeDir has the files that planning made, such as an archive_file, which the apply may need.
func (r *run) madeDir() string { return filepath.Join(r.planDir(), "made") }

// plan plans and guards the target.
func (r *run) plan(ctx context.Context) (err error) {
	if r.call.purpose != toApply {
		defer tree.Remove(r.planDir()) //nolint:errcheck // Closing the call tries again.
	}
	if err := r.openToPlan(ctx); err != nil {
		return err
	}
	if err := r.makePlan(ctx); err != nil {
		return err
	}
	if err := r.guard(ctx); err != nil {
		return err
	}
	if r.call.purpose == toApply {
		if r.base, r.outputs, err = r.startingPoint(ctx); err != nil {
			return err
		}
		if err := r.keepMade(); err != nil {
			return err
		}
	}
	r.reach(StatusPlanned)
	return nil
}

// openToPlan gets the sandbox ready for the plan command.
func (r *run) openToPlan(ctx context.Context) (err error) {
	if err := errors.Join(r.open(ctx), os.MkdirAll(r.planDir(), 0o700)); err != nil {
		return err
	}
	if err := r.checkJournal(ctx); err != nil {
		return err
	}
	if err := r.chooseState(ctx); err != nil {
		return err
	}
	r.unplanned, err = tree.Take(string(r.box()))
	return err
}

// chooseState points the sandbox at the state to plan against.
func (r *run) chooseState(ctx context.Context) error {
	switch exists, err := r.selectWorkspace(ctx, r.call.purpose == toApply); {
	case err != nil:
		return err
	case !exists:
		return r.useScratchState(ctx, r.params.Workspace)
	case r.selected != "" && !r.call.providers.pinned:
		// Without a lock file, only init knows which providers this workspace's state needs.
		if err := r.init(ctx); err != nil {
			return err
		}
		return r.borrowProviders()
	}
	return nil
}

// keepMade keeps the files that planning has made anywhere in the sandbox,
// since modules write to "../build" too.
func (r *run) keepMade() (err error) {
	box := r.box()
	// These are the engine's own, and tools leave credentials in the home directory.
	for _, own := range []string{box.home(), box.log(), box.path(shownPlan)} {
		err = errors.Join(err, tree.Remove(own))
	}
	if r.call.usage.DynamicCalls { // The modules are this target's alone.
		err = errors.Join(err, tree.Snapshot{}.MoveChanges(box.path(modulesDir), filepath.Join(r.madeDir(), modulesDir)))
	}
	return errors.Join(err, r.unplanned.MoveChanges(string(box), r.madeDir()))
}

// makePlan writes the plan file, and finds out what it changes.
func (r *run) makePlan(ctx context.Context) error {
	r.enter(ctx, PhasePlan)
	outcome, err := r.executeCached(ctx, r.planCommand())
	if err != nil {
		return err
	}
	r.relayWarnings(outcome)
	if r.result.HasChanges = outcome.ExitCode != 0; !r.result.HasChanges {
		return nil
	}
	list, certain := changes.FromStream(&outcome.Stream)
	if !certain {
		shown, err := r.readPlan(ctx)
		if err != nil {
			return err
		}
		list = shown.List()
	}
	r.setChanges(list)
	return nil
}

func (r *run) planCommand() engine.Command {
	args := slices.Concat([]string{"plan", "-json", "-input=false", "-detailed-exitcode", "-out=" + r.planFile()}, r.operationArgs())
	return engine.Command{Args: args, Grace: r.call.grace}
}

// operationArgs are the arguments that plan and apply share.
func (r *run) operationArgs() []string {
	if r.params.Parallelism == 0 {
		return r.lockArgs()
	}
	return append(r.lockArgs(), fmt.Sprint("-parallelism=", r.params.Parallelism))
}

func (r *run) setChanges(list []changes.Change) {
	clean := r.call.clean
	r.changes, r.result.Resources = list, nil
	r.result.Add, r.result.Change, r.result.Destroy = changes.Count(list)
	for _, change := range list {
		r.result.Resources = append(r.result.Resources, ResourceChange{
			Address: clean(change.Address), Action: Action(change.Action),
			PreviousAddress: clean(change.Previous), Reason: clean(change.Reason),
		})
	}
}

// showPlan opens the plan's JSON form, which holds values and so is never logged.
func (r *run) showPlan(ctx context.Context) (*os.File, error) {
	path := r.box().path(shownPlan)
	if !r.shown {
		execute := r.execute // What a guard sees owes nothing to the schema cache.
		if r.call.purpose == toWatch {
			execute = r.executeCached
		}
		outcome, err := execute(ctx, engine.Command{Args: []string{"show", "-json", "-no-color", r.planFile()}})
		if err != nil {
			return nil, err
		}
		if err := os.Rename(outcome.Stdout, path); err != nil {
			return nil, err
		}
		r.shown = true
	}
	return os.Open(path)
}

func (r *run) readPlan(ctx context.Context) (*changes.Plan, error) {
	file, err := r.showPlan(ctx)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return changes.FromShow(file)
}

// startingPoint returns the state that the plan starts from, with its outputs if
// the plan leaves them alone. The plan file has them, unless it is encrypted.
func (r *run) startingPoint(ctx context.Context) (state.Mark, state.Outputs, error) {
	start, err := state.InPlan(r.planFile())
	if err != nil {
		if start, _, err = r.pullState(ctx); err != nil {
			return state.Mark{}, nil, err
		}
	}
	if r.result.HasChanges {
		return start.Mark, nil, nil
	}
	return start.Mark, start.Outputs, nil
}

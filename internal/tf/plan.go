package tf

import (
	"context"
	"fmt"
	"os"

	"github.com/manent-deployer/tfdeploy/internal/address"
	"github.com/manent-deployer/tfdeploy/internal/capacity"
)

// Plan makes a saved plan.
type Plan struct {
	Out string
	// Unlocked takes no lock, for a plan that only looks.
	Unlocked    bool
	Parallelism int

	Destroy, RefreshOnly bool
	Only, Replace        []address.Address
}

// Planned is what a plan reported.
type Planned struct {
	*Stream
	// Changed is the engine's verdict. It is also true if only an output changes.
	Changed bool
}

// Plan runs that command.
func (c CLI) Plan(ctx context.Context, plan Plan) (Planned, error) {
	args := append([]string{"plan", "-json", "-input=false", "-detailed-exitcode", "-out=" + plan.Out}, parallelism(plan.Parallelism)...)
	for flag, set := range map[string]bool{"-lock=false": plan.Unlocked, "-destroy": plan.Destroy, "-refresh-only": plan.RefreshOnly} {
		if set {
			args = append(args, flag)
		}
	}
	for _, a := range plan.Only {
		args = append(args, "-target="+a.String())
	}
	for _, a := range plan.Replace {
		args = append(args, "-replace="+a.String())
	}
	outcome, err := c.execute(ctx, command{args: args, streams: true, locks: !plan.Unlocked, loadsProviders: true})
	if err != nil {
		return Planned{}, err
	}
	return Planned{Stream: &outcome.Stream, Changed: outcome.ExitCode != 0}, nil
}

func parallelism(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprint("-parallelism=", n)}
}

// Show writes a saved plan as JSON, which holds values and so is never logged.
type Show struct{ Plan, Out string }

// Show runs that command.
func (c CLI) Show(ctx context.Context, show Show) error {
	outcome, err := c.execute(ctx, command{args: []string{"show", "-json", "-no-color", show.Plan}, loadsProviders: true})
	if err != nil {
		return err
	}
	return os.Rename(outcome.Stdout, show.Out)
}

// Apply applies a saved plan.
type Apply struct {
	Plan        string
	Parallelism int
	// LogDir receives the output, in place of the sandbox's.
	LogDir string
	OnHook func(Hook)
	// Turn is from [CLI.TurnToApply].
	Turn *capacity.Place
}

func (a Apply) command() command {
	args := append([]string{"apply", "-json", "-input=false"}, parallelism(a.Parallelism)...)
	return command{args: append(args, a.Plan), streams: true, locks: true, writes: true, loadsProviders: true, onHook: a.OnHook, turn: a.Turn}
}

// TurnToApply waits until an apply may start.
func (c CLI) TurnToApply(ctx context.Context) (*capacity.Place, error) {
	return c.awaitTurn(ctx, Apply{}.command())
}

// Apply runs that command, and never repeats one that has begun. An error means
// that it has not; otherwise the outcome must be settled, however it ended.
func (c CLI) Apply(ctx context.Context, apply Apply) (*Outcome, error) {
	c.LogDir = apply.LogDir
	return c.awaitLock(ctx, apply.command())
}

// ApplyFailure explains an apply that has failed, and whose state is safe.
func (c CLI) ApplyFailure(ctx context.Context, outcome *Outcome) *Failure {
	consequence := NothingApplied
	if outcome.Began() {
		consequence = "; the state records what was done"
	}
	return c.failure(ctx, Apply{}.command(), outcome, consequence)
}

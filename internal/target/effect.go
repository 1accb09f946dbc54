package target

import (
	"context"
	"os"
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/changes"
	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/guard"
	"github.com/manent-deployer/tfdeploy/internal/plan"
	"github.com/manent-deployer/tfdeploy/internal/progress"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// effectOf finds out what a plan does, from what the engine reported if that leaves no doubt.
func (s *Session) effectOf(ctx context.Context, planned plan.Planned, reported tf.Planned) (plan.Effect, error) {
	if !reported.Changed {
		return plan.Effect{}, nil
	}
	if list, certain := changes.FromStream(reported.Stream); certain {
		return newEffect(list, changes.OutputsFromStream(reported.Stream)), nil
	}
	return s.EffectOf(ctx, planned)
}

// EffectOf reads what a plan with changes does from its file.
func (s *Session) EffectOf(ctx context.Context, planned plan.Planned) (plan.Effect, error) {
	shown, err := s.readPlan(ctx, planned)
	if err != nil {
		return plan.Effect{}, err
	}
	effect := newEffect(shown.List(), shown.Outputs())
	effect.Protected = guard.Matching(s.target.Rules.Protect, shown.Addresses())
	return effect, nil
}

// newEffect is for a plan that has changes by the engine's verdict. The state's own record is none of them.
func newEffect(list []changes.Change, outputs []changes.Output) plan.Effect {
	onlyRecord := len(list) == 0 && len(outputs) == 1 && outputs[0].Name == RecordOutput
	return plan.Effect{
		HasChanges: !onlyRecord, Changes: list,
		ChangedOutputs: slices.DeleteFunc(outputs, func(o changes.Output) bool { return o.Name == RecordOutput }),
	}
}

// shownPath is beside the sandbox, so that it is never taken for a file that planning made.
func (s *Session) shownPath() string { return s.Box.Path() + ".json" }

// Show opens a plan's JSON form, which holds values and so is never logged.
func (s *Session) Show(ctx context.Context, planned plan.Planned) (*os.File, error) {
	if s.shown != planned.Dir {
		if err := s.CLI.Show(ctx, tf.Show{Plan: planned.File(), Out: s.shownPath()}); err != nil {
			return nil, err
		}
		s.shown = planned.Dir
	}
	return os.Open(s.shownPath())
}

func (s *Session) readPlan(ctx context.Context, planned plan.Planned) (*changes.Plan, error) {
	file, err := s.Show(ctx, planned)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return changes.FromShow(file)
}

// relayWarnings leaves out the engine's details, which often quote values, but
// not a check's own message. A mistyped variable in a tfvars file is an error.
func (s *Session) relayWarnings(ctx context.Context, warnings []tf.Diagnostic) error {
	code, others := s.fleet.Bundle.Code, 0
	for _, d := range warnings {
		variable, file, undeclared := d.UndeclaredVariable()
		described := tf.Describe(d).Cleaned(progress.SecretsOf(ctx).Message)
		switch meant := code.Meant(variable, s.target); {
		case undeclared && meant != "":
			return code.Spec.Refuse("its %s sets %q, which the module does not declare, and %q would get its default", file, variable, meant).Advise("fix the name")
		case undeclared:
			progress.Warn(ctx, progress.UndeclaredVariable, "the module declares no variable %q, so its value in %s is not used", variable, file)
		case d.IsFailedCheck():
			progress.Warn(ctx, progress.CheckFailed, "%s: %s", described.Headline(), described.Detail)
		case others < fault.MostDiagnostics:
			others++
			progress.Warn(ctx, progress.FromEngine, "%s", described.Headline())
		}
	}
	return nil
}

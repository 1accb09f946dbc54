package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// loading completes a command that reads the input files. run gets them checked.
func (c *cli) loading(cmd *cobra.Command, run func(ctx context.Context, r *release, out *report) error) *cobra.Command {
	c.inputFlags(cmd)
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	}
	cmd.Run = c.reporting(func(ctx context.Context, _ []string, out *report) error {
		r, err := c.load(config.Load)
		for _, t := range r.Request.Targets { // until a call says more
			out.Targets = append(out.Targets, tfdeploy.TargetResult{Host: t.Host, Status: tfdeploy.StatusSkipped})
		}
		if err != nil {
			errs := errorsOf(err)
			c.inputs.adviseImports(r, errs[len(errs)-1])
			return err
		}
		return run(ctx, r, out)
	})
	return cmd
}

// releasing completes a command that runs the engine, with a deployer that shows its progress.
func (c *cli) releasing(cmd *cobra.Command, run func(ctx context.Context, r *release, out *report) error) *cobra.Command {
	return c.loading(cmd, func(ctx context.Context, r *release, out *report) (err error) {
		// A secret that only some targets lack does not stop a drift check or a repair of the others.
		undefined := r.CheckSecrets()
		if slices.ContainsFunc(tfdeploy.Errors(undefined), func(e *tfdeploy.Error) bool { return e.Target == "" }) {
			return undefined
		}
		if r.deployer, err = r.deployer.With(tfdeploy.WithEvents(c.console.showProgress(r.Request.Targets))); err != nil {
			return err
		}
		return run(ctx, r, out)
	})
}

func (c *cli) validateCommand() *cobra.Command {
	return c.loading(&cobra.Command{
		Use:   "validate",
		Short: "Check the input files, and print the stages of a rollout",
		Long: `Check the input files, and report every mistake at once. It reads no secret
and no artifact, and starts no engine.`,
		Example: "  tfdeploy validate -d deploy.yml -e env.yml -c config.yml",
	}, func(_ context.Context, r *release, out *report) (err error) {
		req := r.Request
		out.printf("Valid: %s %s for %s in %s, %s.", req.Artifact.Name, req.Artifact.Version, req.Application, req.Environment, count(len(req.Targets), "target"))
		out.Targets = nil
		for _, e := range tfdeploy.Errors(r.CheckSecrets()) {
			out.Warnings = append(out.Warnings, tfdeploy.Warning{Code: "undefined_secret", Target: e.Target, Message: e.Message})
		}
		if r.Rollout != nil {
			out.Stages, err = rollout.Stages(req, *r.Rollout)
		}
		for _, stage := range out.Stages {
			out.printf("")
			out.printf("Stage %d: %s", stage.Number, stage.Label)
			for _, batch := range stage.Batches {
				for line := range strings.SplitSeq(wordwrap.WrapString(oneLine(describeBatch(batch)), 76), "\n") {
					out.printf("  %s", line)
				}
			}
			if stage.Bake > 0 {
				out.printf("  then bake for %s", stage.Bake)
			}
			if stage.Approval {
				out.printf("  then wait for an approval")
			}
		}
		return err
	})
}

func describeBatch(batch tfdeploy.Batch) string {
	if len(batch.Hosts) == 1 {
		return batch.Hosts[0]
	}
	return fmt.Sprintf("%s (%d at a time)", strings.Join(batch.Hosts, ", "), max(batch.AtOnce, 1))
}

func (c *cli) deployCommand() *cobra.Command {
	cmd := c.releasing(&cobra.Command{
		Use:   "deploy",
		Short: "Plan, guard and apply",
		Long: `Plan and guard every target, then apply them. With a rollout, do so stage by
stage. A rollout's approvals are asked for on the terminal.`,
		Example: `  tfdeploy deploy -d deploy.yml -e env.yml
  tfdeploy deploy -d net.yml -e net-env.yml --json > net.json
  tfdeploy deploy -d web.yml -e web-env.yml --import net=net.json`,
	}, func(ctx context.Context, r *release, out *report) error {
		if err := c.readyToApply(r); err != nil {
			return err
		}
		return out.take(r.deployer.Deploy(ctx, r.Request))
	})
	c.operationFlags(cmd)
	c.claimFlag(cmd)
	return cmd
}

func (c *cli) driftCommand() *cobra.Command {
	cmd := c.releasing(&cobra.Command{
		Use:   "drift",
		Short: "Find what was changed outside, or is not deployed yet",
		Long: `Compare every target with the release, without locking or writing anything.
The exit status is 2 if all could be checked and one is not in sync.`,
		Example: "  tfdeploy drift -d deploy.yml -e env.yml",
	}, func(ctx context.Context, r *release, out *report) error {
		return out.take(r.deployer.Drift(ctx, r.Request))
	})
	c.choiceFlags(cmd)
	c.claimFlag(cmd)
	c.markdownFlag(cmd)
	return cmd
}

func (c *cli) markdownFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.markdown, "markdown", false, "print the summary for a pull request")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.json && c.markdown {
			return invalid("--json and --markdown both fill standard output; give one")
		}
		return nil
	}
}

// readyToApply makes sure that an apply could not lose state, and that it follows the rollout.
func (c *cli) readyToApply(r *release) error {
	if err := errors.Join(checkRecoveryDir(r.Machine), r.CheckSecrets()); err != nil {
		return err
	}
	if r.Rollout == nil {
		return nil
	}
	options := []rollout.Option{rollout.WithEvents(c.console.rolloutEvent)}
	if c.keyboard != nil {
		options = append(options, rollout.WithApprover(newPrompt(c.keyboard, c.console)))
	}
	schedule, err := rollout.Schedule(r.Request, *r.Rollout, options...)
	if err == nil {
		r.deployer, err = r.deployer.With(tfdeploy.WithSchedule(schedule))
	}
	return err
}

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// releasing completes a command that works on the release in the input files.
// run gets it checked, with a deployer that shows its progress.
func (c *cli) releasing(cmd *cobra.Command, run func(ctx context.Context, r *release, out *report) error) *cobra.Command {
	in := inputFlags(cmd)
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	}
	cmd.Run = c.reporting(func(ctx context.Context, _ []string, out *report) error {
		r, err := in.load(out)
		if err != nil {
			return err
		}
		if r.deployer, err = r.deployer.With(tfdeploy.WithEvents(c.console.showProgress(r.request.Targets))); err != nil {
			return err
		}
		return run(ctx, r, out)
	})
	return cmd
}

func (c *cli) validateCommand() *cobra.Command {
	return c.releasing(&cobra.Command{
		Use:   "validate",
		Short: "Check the input files, and print the stages of a rollout",
		Long: `Check the input files, and report every mistake at once. It reads no secret
and no artifact, and starts no engine.`,
		Example: "  tfdeploy validate -d deploy.yml -e env.yml -c config.yml",
	}, func(_ context.Context, r *release, out *report) error {
		req := r.request
		out.printf("Valid: %s %s for %s in %s, %s.", req.Artifact.Name, req.Artifact.Version, req.Application, req.Environment, count(len(req.Targets), "target"))
		out.Targets, out.Stages = nil, r.stages
		for _, message := range r.undefinedSecrets() {
			out.Warnings = append(out.Warnings, tfdeploy.Warning{Code: "undefined_secret", Message: message})
		}
		for _, stage := range r.stages {
			out.printf("")
			out.printf("Stage %d: %s", stage.Number, stage.Label)
			for _, batch := range stage.Batches {
				for _, line := range wrap(describeBatch(batch), 76) {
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
		return nil
	})
}

func describeBatch(batch tfdeploy.Batch) string {
	if len(batch.Hosts) == 1 {
		return batch.Hosts[0]
	}
	return fmt.Sprintf("%s (%d at a time)", strings.Join(batch.Hosts, ", "), max(batch.AtOnce, 1))
}

func (c *cli) deployCommand() *cobra.Command {
	return c.releasing(&cobra.Command{
		Use:   "deploy",
		Short: "Plan, guard and apply",
		Long: `Plan and guard every target, then apply them. With a rollout, do so stage by
stage. A rollout's approvals are asked for on the terminal.`,
		Example: `  tfdeploy deploy -d deploy.yml -e env.yml
  tfdeploy deploy -d net.yml -e net-env.yml --json > net.json
  tfdeploy deploy -d web.yml -e web-env.yml --import net=net.json`,
	}, func(ctx context.Context, r *release, out *report) error {
		if err := c.followRollout(r); err != nil {
			return err
		}
		return out.take(r.deployer.Deploy(ctx, r.request))
	})
}

func (c *cli) driftCommand() *cobra.Command {
	cmd := c.releasing(&cobra.Command{
		Use:   "drift",
		Short: "Find what was changed outside, or is not deployed yet",
		Long: `Compare every target with the release, without locking or writing anything.
The exit status is 2 if all could be checked and one is not in sync.`,
		Example: "  tfdeploy drift -d deploy.yml -e env.yml",
	}, func(ctx context.Context, r *release, out *report) error {
		return out.take(r.deployer.Drift(ctx, r.request))
	})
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

// followRollout makes the release's deployer apply in stages, if it has a rollout.
func (c *cli) followRollout(r *release) error {
	if r.rollout == nil {
		return nil
	}
	options := []rollout.Option{rollout.WithEvents(c.console.rolloutEvent)}
	if c.keyboard != nil {
		options = append(options, rollout.WithApprover(newPrompt(c.keyboard, c.console)))
	}
	schedule, err := rollout.Schedule(r.request, *r.rollout, options...)
	if err == nil {
		r.deployer, err = r.deployer.With(tfdeploy.WithSchedule(schedule))
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
)

func (c *cli) planCommand() *cobra.Command {
	var path, keyFile string
	cmd := c.releasing(&cobra.Command{
		Use:   "plan",
		Short: "Show what a deploy would do, or seal that for approval",
		Long: `Plan and guard every target. Without --out this leaves no trace in the backend.
With it, the plan is sealed in a file, and its digest is what people approve.`,
		Example: `  tfdeploy plan -d deploy.yml -e env.yml
  tfdeploy plan -d deploy.yml -e env.yml --out plan.sealed --key-file plan.key`,
	}, func(ctx context.Context, r *release, out *report) error {
		if path == "" && keyFile == "" {
			return out.take(r.deployer.DryRun(ctx, r.Request))
		}
		return c.seal(ctx, r, path, keyFile, out)
	})
	cmd.Flags().StringVar(&path, "out", "", "seal the plan in this `FILE`")
	keyFlag(cmd, &keyFile)
	cmd.MarkFlagsRequiredTogether("out", "key-file")
	c.operationFlags(cmd)
	c.claimFlag(cmd)
	c.markdownFlag(cmd)
	return cmd
}

func (c *cli) seal(ctx context.Context, r *release, path, keyFile string, out *report) error {
	key, err := readKey(keyFile)
	if err != nil {
		return err
	}
	if sameFile(path, keyFile) {
		return invalid("--out would replace the key in %s; name another file", keyFile)
	}
	for _, input := range []string{c.inputs.descriptor, c.inputs.environment, c.inputs.config, r.Request.Artifact.Source} {
		if sameFile(path, input) {
			return invalid("--out would replace %s, which the plan is made from; name another file", input)
		}
	}
	var digest string
	// Planning comes inside, so that a file that cannot be written is found first.
	err = writeAtomically(path, 0o600, func(w io.Writer) error {
		plan, err := r.deployer.Plan(ctx, r.Request)
		if err := out.take(plan.Result(), err); err != nil {
			return err
		}
		defer plan.Close()
		digest, err = plan.Seal(w, key)
		return err
	})
	if err == nil {
		out.Digest = digest
		out.printf("Sealed in %s. To approve it, pass on its digest:", path)
		out.printf("%s", digest)
	}
	return err
}

func (c *cli) applyCommand() *cobra.Command {
	var keyFile, digest string
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Apply exactly the sealed plan that was approved",
		Long: `Check a sealed plan against its approved digest, the input files and the states,
guard it again, and apply it. With a rollout, apply it stage by stage.`,
		Example: `  tfdeploy apply plan.sealed --key-file plan.key --digest sha256:9f2c... \
    -d deploy.yml -e env.yml`,
		Args: oneArgument("the sealed plan's file"),
	}
	keyFlag(cmd, &keyFile)
	cmd.Flags().StringVar(&digest, "digest", "", "the `DIGEST` that was approved")
	require(cmd, "key-file", "digest")
	return c.releasing(cmd, func(ctx context.Context, r *release, out *report) error {
		if err := c.readyToApply(r); err != nil {
			return err
		}
		file, key, err := openSealed(cmd.Flags().Arg(0), keyFile)
		if err != nil {
			return err
		}
		defer file.Close()
		plan, err := r.deployer.Open(ctx, r.Request, file, key, digest)
		if err != nil {
			return out.take(plan.Result(), err)
		}
		defer plan.Close()
		out.Digest = digest
		return out.take(r.deployer.Apply(ctx, plan))
	})
}

func (c *cli) showCommand() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "show FILE",
		Short: "Print a sealed plan's summary and digest",
		Example: `  tfdeploy show plan.sealed --key-file plan.key
  tfdeploy show plan.sealed --key-file plan.key --markdown > comment.md`,
		Args: oneArgument("the sealed plan's file"),
		Run: c.reporting(func(_ context.Context, args []string, out *report) error {
			file, key, err := openSealed(args[0], keyFile)
			if err != nil {
				return err
			}
			defer file.Close()
			s, err := tfdeploy.ReadSealed(file, key)
			if err != nil {
				return err
			}
			out.Result, out.Digest = *s.Result, s.Digest
			c.release = tfdeploy.ReleaseName{
				Tenant: s.Tenant, Application: s.Application, Environment: s.Environment, Artifact: s.Artifact.Name, Version: s.Artifact.Version,
			}
			out.Plan = &planHeader{s.Application, s.Environment, s.Tenant, s.Artifact, s.Engine, s.Created, s.Expires}
			out.printf("for      %s", strings.TrimSuffix(s.Application+", "+s.Environment+", "+s.Tenant, ", "))
			out.printf("artifact %s %s", s.Artifact.Name, s.Artifact.Version)
			out.printf("engine   %s", s.Engine)
			out.printf("expires  %s", s.Expires.UTC().Format(time.RFC3339))
			out.printf("digest   %s", s.Digest)
			return nil
		}),
	}
	keyFlag(cmd, &keyFile)
	require(cmd, "key-file")
	c.markdownFlag(cmd)
	return cmd
}

func (c *cli) keygenCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key for sealed plans",
		Long: `Write a new key to a file that only its owner can read. A plan holds secrets,
so keep the key as one. An existing file is never replaced.`,
		Example: "  tfdeploy keygen -o plan.key",
		Args:    cobra.NoArgs,
		Run: c.reporting(func(_ context.Context, _ []string, out *report) error {
			key, err := tfdeploy.GenerateKey()
			if err != nil {
				return err
			}
			if err := writeNew(path, key.Reveal()+"\n"); errors.Is(err, fs.ErrExist) {
				return invalid("%s exists, and plans may be sealed with it; it was left alone; name another file", path)
			} else if err != nil {
				return cannotWrite(path, err)
			}
			out.printf("Wrote a new key to %s.", path)
			return nil
		}),
	}
	cmd.Flags().StringVarP(&path, "out", "o", "", "write the key to this `FILE`")
	require(cmd, "out")
	return cmd
}

func keyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "key-file", "", "`FILE` with the key that keygen made")
}

func readKey(path string) (tfdeploy.Key, error) {
	key, err := config.ReadKey(path)
	if err != nil {
		return key, invalid("--key-file: %v", err)
	}
	return key, nil
}

func openSealed(path, keyFile string) (*os.File, tfdeploy.Key, error) {
	key, err := readKey(keyFile)
	if err != nil {
		return nil, key, err
	}
	file, err := os.Open(path)
	return file, key, err
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, %s, but got %d", cmd.Name(), what, len(args))
		}
		return nil
	}
}

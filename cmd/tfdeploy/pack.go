package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/config"
)

func (c *cli) packCommand() *cobra.Command {
	var path, configPath string
	var options tfdeploy.PackOptions
	cmd := &cobra.Command{
		Use:   "pack DIR",
		Short: "Build a reproducible artifact from a directory",
		Long: `Validate the module, check its lock file or add one, and write a .tgz. Left out
are .terraform, .git, states, plans, earlier artifacts and what .terraformignore
lists. The same files give the same bytes.`,
		Example: `  tfdeploy pack ./dns -o dns-2.0.1.tgz
  tfdeploy pack . -o net.tgz --module-dir envs/prod --platform linux_arm64`,
		Args: oneArgument("the directory to pack"),
		Run: c.reporting(func(ctx context.Context, args []string, out *report) error {
			machine, err := config.ReadMachine(configPath)
			if err != nil {
				return err
			}
			deployer, err := tfdeploy.New(append(machine.Options, tfdeploy.WithEvents(c.console.showProgress(nil)))...)
			if err != nil {
				return err
			}
			var sum string
			err = writeAtomically(path, 0o666, func(w io.Writer) (err error) {
				sum, err = deployer.Pack(ctx, args[0], w, options)
				return err
			})
			if err == nil {
				out.SHA256 = sum
				out.printf("%s  %s", sum, path)
			}
			return err
		}),
	}
	cmd.Flags().StringVarP(&path, "out", "o", "", "write the artifact to this `FILE`")
	cmd.Flags().StringVar(&options.ModuleDir, "module-dir", "", "the root module's `PATH` in DIR (default: found)")
	cmd.Flags().StringSliceVar(&options.Platforms, "platform", nil, "each `OS_ARCH` to lock (default: this machine's)")
	configFlag(cmd, &configPath)
	require(cmd, "out")
	return cmd
}

package main

import (
	"context"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  tfdeploy version --json",
		Args:    cobra.NoArgs,
		Run: c.reporting(func(_ context.Context, _ []string, out *report) error {
			out.Version = version()
			out.printf("tfdeploy %s", out.Version)
			return nil
		}),
	}
}

// version is the module's, which the Go tool takes from the tag or the commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

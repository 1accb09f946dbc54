package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
)

func (c *cli) outputsCommand() *cobra.Command {
	var name string
	cmd := c.releasing(&cobra.Command{
		Use:   "outputs",
		Short: "Print the current outputs and exports",
		Long: `Read the outputs from the states, with no plan and no lock. The --json report
serves as an --import. Only --raw prints a sensitive output.`,
		Example: `  tfdeploy outputs -d net.yml -e net-env.yml --json > net.json
  tfdeploy outputs -d deploy.yml -e env.yml --raw north.kubeconfig > kubeconfig`,
		PreRunE: func(*cobra.Command, []string) error {
			if c.json && name != "" {
				return invalid("--json and --raw both fill standard output; give one")
			}
			return nil
		},
	}, func(ctx context.Context, r *release, out *report) error {
		if name != "" {
			return c.printRaw(ctx, r, name, out)
		}
		err := out.take(r.deployer.Outputs(ctx, r.Request))
		if out.summary = new(out.outputsText()); *out.summary == "" && err == nil {
			out.printf("There are no outputs.")
		}
		for _, t := range out.Targets {
			if t.NewState {
				out.printf("Nothing is deployed on %s.", t.Host)
			}
		}
		return err
	})
	cmd.Flags().Var(flagFunc(func(value string) error { name = value; return nil }),
		"raw", "print the value of this `NAME` or HOST.NAME alone, even a sensitive one")
	c.choiceFlags(cmd)
	return cmd
}

// printRaw writes past the report, which holds no secret.
func (c *cli) printRaw(ctx context.Context, r *release, name string, out *report) error {
	out.Targets, r.Request.Exports = nil, nil
	if err := r.with(tfdeploy.WithSensitiveOutputs()); err != nil {
		return err
	}
	result, err := r.deployer.Outputs(ctx, r.Request)
	if err != nil {
		return err
	}
	value, err := rawValue(result.Targets, name)
	if err != nil {
		return err
	}
	c.console.endProgress()
	c.stdout.writeValue(value)
	return nil
}

// rawValue finds HOST.NAME, or a NAME on which all targets agree.
func rawValue(targets []tfdeploy.TargetResult, name string) (string, error) {
	var found []string
	known := map[string]bool{}
	for _, t := range targets {
		values := map[string]string{}
		maps.Copy(values, t.Outputs)
		for output, value := range t.Sensitive {
			values[output] = value.Reveal()
		}
		for output, value := range values {
			if known[output] = true; name == t.Host+"."+output {
				return value, nil
			} else if name == output {
				found = append(found, value)
			}
		}
	}
	switch {
	case len(known) == 0:
		return "", errors.New("the chosen targets have no outputs")
	case len(found) == 0:
		return "", invalid("no chosen target has the output %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	case len(found) < len(targets) || len(slices.Compact(found)) > 1:
		return "", invalid("the targets differ in the output %q; ask for HOST.%s, or add --target HOST", name, name)
	}
	return found[0], nil
}

// outputsText lists the outputs, also the withheld ones, and the exports.
func (r *report) outputsText() string {
	outputs, exports := r.distinctOutputs(), map[string]string{}
	for _, t := range r.Targets {
		for _, name := range t.Withheld {
			outputs[name] = "(sensitive)"
		}
	}
	for name, export := range r.Exports {
		hosts := []string{}
		for _, t := range export.Targets {
			hosts = append(hosts, t.Host)
		}
		exports[name] = export.Value + strings.Join(hosts, ", ")
	}
	return paragraphs(assignments("Outputs", outputs), assignments("Exports", exports))
}

// distinctOutputs leaves out HOST.NAME where all targets agree on NAME.
func (r *report) distinctOutputs() map[string]string {
	outputs := map[string]string{}
	maps.Copy(outputs, r.Outputs)
	for _, t := range r.Targets {
		for name := range t.Outputs {
			if _, shared := r.Outputs[name]; shared {
				delete(outputs, t.Host+"."+name)
			}
		}
	}
	return outputs
}

func assignments(title string, values map[string]string) string {
	if len(values) == 0 {
		return ""
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text.WriteString("  " + oneLine(name) + " = " + oneLine(values[name]) + "\n")
	}
	return title + ":\n" + text.String()
}

package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Our way to do what is a habit with the bare engine or with Ansible.
const (
	ourDestroy = "preview with plan --retire, and destroy everything with retire --confirm APPLICATION/ENVIRONMENT; to destroy one object, remove it from the module and use deploy --allow-destroy ADDRESS"
	ourRefresh = "use deploy --refresh-only, or drift to look without writing"
	ourLook    = "use plan, which changes nothing"
	ourVars    = "set var.NAME under params in env.yml, or in a target's vars"
	ourChoice  = "choose targets with --target HOST or --select LABELS, and objects with --resource ADDRESS"
	ourAsking  = "deploy asks nothing, unless it is given --ask"
	ourInit    = "every command initializes a private copy of the module; start with plan"
)

var commandHabits = map[string]string{
	"destroy":      ourDestroy,
	"import":       "use deploy --adopt ADDRESS=ID",
	"taint":        "use deploy --replace ADDRESS",
	"untaint":      "a deploy replaces a tainted object, and --allow-destroy ADDRESS lets it; to keep it, deploy --forget ADDRESS without its block, and then deploy --adopt ADDRESS=ID with it",
	"state":        "use deploy --move FROM=TO for state mv, deploy --forget ADDRESS for state rm, and snapshots and restore for state pull and push",
	"refresh":      ourRefresh,
	"output":       "use outputs, or outputs --raw NAME for one value",
	"force-unlock": "use unlock --target HOST --lock-id ID",
	"init":         ourInit,
	"get":          ourInit,
	"workspace":    `set workspace under params in env.yml, as in "{host}"; a deploy creates it, and retire removes it`,
}

var flagHabits = map[string]string{
	"destroy": ourDestroy, "refresh": ourRefresh,
	"target": ourChoice, "limit": ourChoice, "exclude": ourChoice, "tags": ourChoice,
	"var": ourVars, "extra-vars": ourVars,
	"auto-approve": ourAsking, "yes": ourAsking, "input": ourAsking,
	"check": ourLook, "dry-run": ourLook,
	"upgrade": ourInit, "reconfigure": ourInit,
	"var-file":       "set var_files under params in env.yml",
	"backend-config": "set backend.KEY under params in env.yml",
	"parallelism":    "set parallelism under params in env.yml",
	"lock-timeout":   "set lock_timeout under params in env.yml",
	"lock":           "every apply locks its state; to release a dead run's lock, use unlock --target HOST --lock-id ID",
	"chdir":          "name the directory as the artifact's source in deploy.yml",
	"inventory":      "list the targets in env.yml",
	"no-color":       "set NO_COLOR=1",
}

// checkHabits comes before parsing, which would read -destroy as -d estroy.
func checkHabits(root *cobra.Command, args []string) error {
	cmd, _, err := root.Find(args)
	if err != nil {
		i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
		if i >= 0 && commandHabits[args[i]] != "" {
			return invalid("tfdeploy has no command %s; %s", args[i], commandHabits[args[i]])
		}
		return nil
	}
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		typed, _, hasValue := strings.Cut(args[i], "=")
		name := strings.TrimLeft(typed, "-")
		var own *pflag.Flag
		if len(name) == 1 {
			own = cmd.Flags().ShorthandLookup(name)
		} else {
			own = cmd.Flag(name)
		}
		switch {
		case name == typed:
		case own != nil && (typed == "--"+own.Name || typed == "-"+own.Shorthand):
			if !hasValue && own.NoOptDefVal == "" {
				i++ // Its value may look like anything.
			}
		case own == nil && typed == "--"+name && name != "limit" && len(commandsWith(root, name)) > 0: // Ansible's --limit is not history's.
			return invalid("%s has no flag %s; it is a flag of %s", cmd.Name(), typed, strings.Join(commandsWith(root, name), ", "))
		case flagHabits[name] != "":
			return invalid("%s has no flag %s; %s", cmd.Name(), typed, flagHabits[name])
		case own != nil && typed == "-"+own.Name:
			return invalid("write --%s, with two dashes", name)
		}
	}
	return nil
}

func commandsWith(root *cobra.Command, flag string) (names []string) {
	for _, cmd := range root.Commands() {
		if cmd.Flags().Lookup(flag) != nil {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// noArguments says how to give what people put after a command.
func noArguments(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flag("raw") != nil:
		return invalid("%s takes no argument; for one value, use --raw %s", cmd.Name(), shellWord(args[0]))
	}
	return invalid("%s takes no argument, but got %q; each value needs a flag of its own", cmd.Name(), args[0])
}

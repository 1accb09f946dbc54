package main

import (
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/rollout"
)

// inputs are the flags that name a release's files.
type inputs struct {
	descriptor, environment, config string
	imports                         []string
}

// inputFlags adds -d, -e, -c and --import to a command.
func inputFlags(cmd *cobra.Command) *inputs {
	in := &inputs{}
	cmd.Flags().StringVarP(&in.descriptor, "descriptor", "d", "", "`FILE` that says what to release")
	cmd.Flags().StringVarP(&in.environment, "environment", "e", "", "`FILE` that says where and how")
	configFlag(cmd, &in.config)
	cmd.Flags().StringArrayVar(&in.imports, "import", nil, "an import's earlier --json report, as `NAME=FILE`")
	require(cmd, "descriptor", "environment")
	return in
}

func configFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVarP(path, "config", "c", "", "`FILE` with this machine's settings")
}

// A release is what the three files say.
type release struct {
	request tfdeploy.Request
	config  *config
	// deployer has the machine's settings and the environment's secrets.
	deployer *tfdeploy.Deployer
	// secrets maps names to references, in which paths are absolute.
	secrets map[string]string
	// sources are the declared imports, and imports what is taken from them.
	sources map[string]importSource
	imports tfdeploy.Imports
	// rollout is nil if there is none. check sets stages.
	rollout *rollout.Config
	stages  []rollout.Stage

	// partial says that a file or an import is missing, so that checking the
	// request would only find mistakes that follow from that.
	partial bool
	wrong   mistakes
}

// load reads the files, resolves the imports and checks everything. Its error
// lists every mistake. The report gets the targets, as skipped until a call says more.
func (in *inputs) load(out *report) (*release, error) {
	r, err := in.read()
	if err != nil {
		return nil, err
	}
	r.resolveImports(r.readImports(in.imports))
	for _, t := range r.request.Targets {
		out.Targets = append(out.Targets, tfdeploy.TargetResult{Host: t.Host, Status: tfdeploy.StatusSkipped})
	}
	return r, r.check()
}

// read reads the files, and keeps their mistakes for check. The request still lacks what it imports.
func (in *inputs) read() (*release, error) {
	r := &release{}
	what, parsedDescriptor := readDescriptor(in.descriptor, &r.wrong)
	where, parsedEnvironment := readEnvironment(in.environment, &r.wrong)
	r.config = readConfig(in.config, &r.wrong)
	r.partial = !parsedDescriptor || !parsedEnvironment || r.config.unreadable
	r.rollout = where.Rollout
	r.declareImports(in.environment, where)

	r.request = tfdeploy.Request{
		Application: what.Application, Environment: what.Environment, Tenant: what.Tenant, Artifact: what.Artifact,
		Params: r.params(what, where), Exports: where.Exports,
	}
	for _, t := range where.Targets {
		r.request.Targets = append(r.request.Targets, t.Target)
	}

	r.secrets = secretRefs(in.environment, where.Secrets, &r.wrong)
	var err error
	if r.deployer, err = r.config.deployer(&r.wrong); err != nil {
		return nil, err
	}
	resolver, err := secretResolver(r.secrets)
	if err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			r.wrong.Add("%s: %s", in.environment, problem)
		}
		return r, nil
	}
	r.deployer, err = r.deployer.With(tfdeploy.WithSecrets(resolver))
	return r, err
}

func (r *release) params(what descriptor, where environment) tfdeploy.Params {
	// The descriptor may not change an imported parameter either, whose value is not known yet.
	const imported = "\x00imported"
	operators := map[string]string{}
	for key := range where.ParamsFrom {
		operators[key] = imported
	}
	maps.Copy(operators, where.Params)
	flat, err := tfdeploy.MergeParams(operators, what.Deploy.Params, r.config.DescriptorPolicy.Params)
	r.wrong.include(err)
	maps.DeleteFunc(flat, func(_, value string) bool { return value == imported })

	params, err := tfdeploy.ParseParams(flat)
	r.wrong.include(err)
	return params
}

// check validates the release, and returns every mistake that was found since the files were opened.
func (r *release) check() error {
	if r.partial {
		return r.wrong.err()
	}
	r.wrong.include(r.deployer.Validate(r.request))
	if r.rollout != nil && len(r.request.Targets) > 0 {
		var err error
		r.stages, err = rollout.Stages(r.request, *r.rollout)
		r.wrong.include(err)
	}
	if len(r.wrong.List) > 0 {
		r.wrong.List = append(r.wrong.List, r.undefinedSecrets()...)
	}
	return r.wrong.err()
}

package config

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/manent-deployer/tfdeploy/policy"
)

// A policyProgram is one of config.yml's policies.
type policyProgram struct {
	Name    string         `json:"name"`
	Command []string       `json:"command"`
	Warn    bool           `json:"warn"`
	Timeout *time.Duration `json:"timeout"`
}

// policies returns the sound ones of those in the file called name.
func (m *mistakes) policies(name, dir string, declared []policyProgram) (programs []policy.Program) {
	named := map[string]bool{}
	for _, p := range declared {
		program := policy.Program{Name: p.Name, Command: p.Command, Warn: p.Warn}
		if p.Timeout != nil {
			program.Timeout = *p.Timeout
		}
		switch err := program.Validate(); {
		case err != nil:
			for text := range strings.SplitSeq(err.Error(), "\n") {
				m.Add("%s: policies: %s", name, text)
			}
		case p.Timeout != nil && *p.Timeout == 0:
			m.Add("%s: policies: the timeout of %q must be above zero", name, p.Name)
		case named[p.Name]:
			m.Add("%s: policies: two have the name %q", name, p.Name)
		default:
			if path := p.Command[0]; filepath.Base(path) != path { // A bare name is looked up on PATH.
				program.Command[0] = locate(dir, path)
			}
			programs = append(programs, program)
		}
		named[p.Name] = true
	}
	return programs
}

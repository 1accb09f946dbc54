package main

import (
	"fmt"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/mistake"
)

// mistakes are those of a command's inputs, and the library's about them.
type mistakes struct{ mistake.List }

// include adds the mistakes that err lists, if it is not nil.
func (m *mistakes) include(err error) {
	for _, e := range errorsOf(err) {
		for _, text := range mistake.Split(e.Error()) {
			m.Add("%s", text)
		}
	}
}

func (m mistakes) err() error {
	if len(m.List) == 0 {
		return nil
	}
	return invalid("%s", m.Message())
}

func invalid(format string, args ...any) *tfdeploy.Error {
	return &tfdeploy.Error{Code: tfdeploy.CodeInvalidRequest, Phase: tfdeploy.PhaseValidate, Message: fmt.Sprintf(format, args...)}
}

// errorsOf lists the errors that err holds. One without a code is the command's own, about its input.
func errorsOf(err error) []*tfdeploy.Error {
	if found := tfdeploy.Errors(err); len(found) > 0 || err == nil {
		return found
	}
	return []*tfdeploy.Error{invalid("%v", err)}
}

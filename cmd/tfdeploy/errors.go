package main

import (
	"fmt"

	"github.com/manent-deployer/tfdeploy"
)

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

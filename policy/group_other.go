//go:build !unix

package policy

import (
	"errors"
	"os/exec"
)

func inGroup(*exec.Cmd) (end func(), err error) {
	return nil, errors.New("this operating system is unsupported")
}

//go:build !unix

package schemacache

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
)

type group struct{}

func startInGroup(*exec.Cmd) (*group, error) {
	return nil, fmt.Errorf("relaying a provider on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

func (*group) kill() {}

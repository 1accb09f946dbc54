package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
)

// mistakes gathers what is wrong with a command's inputs, to report it at once.
type mistakes []string

func (m *mistakes) add(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*m, text) {
		*m = append(*m, text)
	}
}

var listHeading = regexp.MustCompile(`^\d+ mistakes:\n  `)

// include adds the mistakes that err lists, if it is not nil.
func (m *mistakes) include(err error) {
	for _, e := range errorsOf(err) {
		listed := []string{e.Error()}
		if heading := listHeading.FindString(e.Message); heading != "" {
			listed = strings.Split(e.Message[len(heading):], "\n  ")
		}
		for _, text := range listed {
			m.add("%s", text)
		}
	}
}

func (m mistakes) err() error {
	switch len(m) {
	case 0:
		return nil
	case 1:
		return invalid("%s", m[0])
	}
	return invalid("%d mistakes:\n  %s", len(m), strings.Join(m, "\n  "))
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

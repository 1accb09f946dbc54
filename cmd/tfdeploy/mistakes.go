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

func (m *mistakes) add(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

var listHeading = regexp.MustCompile(`^\d+ mistakes:\n  `)

// include adds the mistakes that err lists, if it is not nil.
func (m *mistakes) include(err error) {
	for _, e := range errorsOf(err) {
		if heading := listHeading.FindString(e.Message); heading != "" {
			*m = append(*m, strings.Split(e.Message[len(heading):], "\n  ")...)
		} else {
			*m = append(*m, e.Error())
		}
	}
}

func (m mistakes) err() error {
	seen := map[string]bool{}
	distinct := slices.DeleteFunc(slices.Clone(m), func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
	switch len(distinct) {
	case 0:
		return nil
	case 1:
		return invalid("%s", distinct[0])
	}
	return invalid("%d mistakes:\n  %s", len(distinct), strings.Join(distinct, "\n  "))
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

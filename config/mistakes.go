package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/internal/mistake"
)

// mistakes are those of the files. The steps that find them are its methods.
type mistakes struct{ mistake.List }

// include adds the mistakes that err lists, if it is not nil.
func (m *mistakes) include(err error) {
	for _, text := range listed(err) {
		m.Add("%s", text)
	}
}

func listed(err error) (texts []string) {
	found := tfdeploy.Errors(err)
	if err != nil && len(found) == 0 {
		return []string{err.Error()}
	}
	for _, e := range found {
		if len(e.Mistakes) == 0 {
			texts = append(texts, e.Error())
		}
		texts = append(texts, e.Mistakes...)
	}
	return texts
}

func (m *mistakes) err() error {
	if len(m.List) == 0 {
		return nil
	}
	return &tfdeploy.Error{Code: tfdeploy.CodeInvalidRequest, Phase: tfdeploy.PhaseValidate, Message: m.Message(), Mistakes: m.Printable()}
}

// suggestKey names the key that was probably meant, or else all of them.
func suggestKey[V any](typed string, among map[string]V) string {
	if len(among) == 0 {
		return "there are none"
	} else if near := nearKey(typed, among); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the known ones are " + strings.Join(slices.Sorted(maps.Keys(among)), ", ")
}

// nearKey returns the key that is at most a slip of the fingers from typed, if there is one.
func nearKey[V any](typed string, among map[string]V) string {
	if near, edits := mistake.Nearest(typed, slices.Sorted(maps.Keys(among))); edits <= 2 {
		return near
	}
	return ""
}

package manent

import (
	"errors"
	"testing"

	"github.com/manent-deployer/tfdeploy/manent"
)

func TestTheSectionCountsAndAMistakeIsPermanent(t *testing.T) {
	plugin, err := New([]byte(`{"artifact_types": ["infra"]}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	if !plugin.Supports("infra") || plugin.Supports("terraform") {
		t.Error("the artifact types were not taken")
	}
	if _, err := Deploy(t.Context(), plugin, manent.Request{}); !errors.Is(err, ErrPermanent) {
		t.Errorf("an empty request gave %v", err)
	}
}

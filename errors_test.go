package tfdeploy_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/manent-deployer/tfdeploy"
)

func TestRetryableNeedsEveryPart(t *testing.T) {
	t.Parallel()
	yes := &tfdeploy.Error{Code: tfdeploy.CodeCanceled, Target: "a", Message: "canceled", Retryable: true}
	no := &tfdeploy.Error{Code: tfdeploy.CodeStateUnsaved, Target: "b", Message: "unsaved"}
	both := (&tfdeploy.Result{Errors: []*tfdeploy.Error{yes, no}}).Err()
	for err, want := range map[error]bool{
		nil:                                    false,
		yes:                                    true,
		no:                                     false,
		both:                                   false,
		errors.New("foreign"):                  false,
		fmt.Errorf("wrapped: %w", yes):         true,
		fmt.Errorf("wrapped: %w", both):        false,
		errors.Join(yes, yes):                  true,
		errors.Join(yes, errors.New("anyone")): false,
	} {
		if got := tfdeploy.Retryable(err); got != want {
			t.Errorf("Retryable(%v) is %v", err, got)
		}
	}
	equal(t, tfdeploy.Errors(fmt.Errorf("wrapped: %w", both)), []*tfdeploy.Error{yes, no})
	equal(t, both.Error(), "a: canceled\nb: unsaved")
	equal(t, errors.Is(both, context.Canceled), true)
	equal(t, errors.Is(no, context.Canceled), false)
	equal(t, new(tfdeploy.Result).Err() == nil, true)
}

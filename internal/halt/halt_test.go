package halt_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/manent-deployer/tfdeploy/internal/halt"
)

func TestWorkOutlastsAHaltButNotACancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, cancel := context.WithCancel(t.Context())
		ctx, stop := halt.With(host)
		writing, release := halt.Outlast(ctx)
		defer release()

		reason := errors.New("draining")
		stop(reason)
		synctest.Wait()
		if !errors.Is(context.Cause(ctx), reason) || writing.Err() != nil {
			t.Fatalf("after the halt: %v, %v", context.Cause(ctx), writing.Err())
		}
		cancel()
		synctest.Wait()
		if writing.Err() == nil {
			t.Fatal("a cancel after the halt did not reach the work")
		}
	})
}

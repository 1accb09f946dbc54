package callback_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/manent-deployer/tfdeploy/internal/callback"
)

func TestABrokenCallbackIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		for word, f := range map[string]func(){
			"panicked: a bug": func() { panic("a bug") },
			"its goroutine":   runtime.Goexit,
			"in time":         func() { <-never },
		} {
			_, err := callback.Within(t.Context(), time.Minute, func(context.Context) (int, error) { f(); return 1, nil })
			if !errors.Is(err, callback.ErrBroken) || !strings.Contains(err.Error(), word) {
				t.Errorf("want ErrBroken and %q, got %v", word, err)
			}
		}
	})
}

func TestACallbackThatHeedsItsContextKeepsItsOwnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := errors.New("stopped")
		_, err := callback.Within(t.Context(), time.Minute, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, own })
		if !errors.Is(err, own) {
			t.Errorf("got %v", err)
		}
	})
}

package leases

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestCallersAtOnceShareOneRead(t *testing.T) {
	ctx := Scope(t.Context())
	var reads atomic.Int32
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if got, err := Once(ctx, "key", func() (int32, error) { return reads.Add(1), nil }); got != 1 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		})
	}
	group.Wait()
}

func TestAFailureIsNotKept(t *testing.T) {
	ctx := Scope(t.Context())
	for _, want := range []error{errors.New("sealed"), nil} {
		if _, err := Once(ctx, "key", func() (int, error) { return 0, want }); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAWaiterCanGiveUp(t *testing.T) {
	ctx, cancel := context.WithCancel(Scope(t.Context()))
	_, err := Once(ctx, "key", func() (int, error) {
		cancel()
		return Once(ctx, "key", func() (int, error) { return 0, nil })
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

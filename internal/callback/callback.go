// Package callback runs a host's code so that its bugs fail one call, and never the process.
package callback

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience is how long a callback may take to notice that its context is done.
const patience = 2 * time.Second

// ErrBroken is in the error of a callback that panicked or did not return.
var ErrBroken = errors.New("it gave no answer")

// Run is [Get] for a callback that returns only an error.
func Run(ctx context.Context, f func() error) error {
	_, err := Get(ctx, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// Get returns what f returns. If f panics, ends its goroutine, or is still
// running shortly after ctx is done, the error is [ErrBroken].
func Get[T any](ctx context.Context, f func() (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		a := answer{err: fmt.Errorf("%w, but ended its goroutine", ErrBroken)}
		defer func() {
			if panicked := recover(); panicked != nil {
				a.err = fmt.Errorf("%w, but panicked: %v", ErrBroken, panicked)
			}
			answers <- a
		}()
		a.value, a.err = f()
	}()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
	}
	select {
	case a := <-answers:
		return a.value, a.err
	case <-time.After(patience):
		var none T
		return none, fmt.Errorf("%w in time: %w", ErrBroken, ctx.Err())
	}
}

// Within is [Get] with a limit on the time, which f sees in its context.
func Within[T any](ctx context.Context, limit time.Duration, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return Get(ctx, func() (T, error) { return f(ctx) })
}

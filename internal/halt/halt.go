// Package halt stops a call gently: what only reads or waits is canceled, and
// what is writing a state runs to its end.
package halt

import (
	"context"
	"errors"
)

// halted marks the cause of a context that was halted, and not canceled.
type halted struct{ error }

func (h halted) Unwrap() error { return h.error }

type parentKey struct{}

// With returns a context that is also done once halt is called.
func With(parent context.Context) (_ context.Context, halt func(reason error)) {
	ctx, cancel := context.WithCancelCause(context.WithValue(parent, parentKey{}, parent))
	return ctx, func(reason error) { cancel(halted{reason}) }
}

// Outlast returns a context that ends with ctx, unless that was only halted.
func Outlast(ctx context.Context) (_ context.Context, release func()) {
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	var stops []func() bool
	// A context that was halted first does not show a later cancel, so its parents are watched too.
	for watched := ctx; watched != nil; watched, _ = watched.Value(parentKey{}).(context.Context) {
		source := watched
		passOn := func() {
			if _, gentle := errors.AsType[halted](context.Cause(source)); source.Err() != nil && !gentle {
				cancel(source.Err())
			}
		}
		passOn()
		stops = append(stops, context.AfterFunc(source, passOn))
	}
	return lasting, func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
}

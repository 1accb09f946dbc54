// Package leases lets the secrets of one resolution share a read. A store may make
// new credentials at each read, and a key of one read does not fit the ID of another.
package leases

import (
	"context"
	"sync"
)

type scopeKey struct{}

// Scope starts a resolution. It shares nothing with a scope that ctx already has.
func Scope(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, new(sync.Map))
}

// A lease holds one answer. Taking turn is the right to read or set it.
type lease[V any] struct {
	turn  chan struct{}
	value V
	held  bool
}

// Once returns what read gave for key in the scope of ctx, and calls it if it has
// not succeeded there yet. Outside a scope it always calls read. As with a
// context's values, each caller has a type of its own for key.
func Once[K comparable, V any](ctx context.Context, key K, read func() (V, error)) (value V, err error) {
	scope, ok := ctx.Value(scopeKey{}).(*sync.Map)
	if !ok {
		return read()
	}
	entry, _ := scope.LoadOrStore(key, &lease[V]{turn: make(chan struct{}, 1)})
	l := entry.(*lease[V])
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if !l.held {
		l.value, err = read()
		l.held = err == nil
	}
	return l.value, err
}

// Package latest lets goroutines follow a changing value. A slow follower
// skips to the newest, so nothing queues.
package latest

import (
	"context"
	"sync"
)

// Value holds the newest T. The zero Value is ready to use. What it holds is
// shared with every reader, so it must not be changed after Set.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value, and a channel that is closed when it is replaced.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Load returns the value.
func (v *Value[T]) Load() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Set replaces the value.
func (v *Value[T]) Set(value T) { v.Update(func(T) T { return value }) }

// Update replaces the value by one that is derived from it.
func (v *Value[T]) Update(next func(T) T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = next(v.value)
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Await returns the first value that meets the condition, or the newest value
// and the context's error.
func (v *Value[T]) Await(ctx context.Context, met func(T) bool) (T, error) {
	for {
		value, changed := v.Get()
		if met(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}

// Follow calls each with the value and then with newer ones, until it fails or
// the context ends.
func (v *Value[T]) Follow(ctx context.Context, each func(T) error) error {
	var err error
	_, ended := v.Await(ctx, func(value T) bool {
		err = each(value)
		return err != nil
	})
	if ended != nil {
		return ended
	}
	return err
}

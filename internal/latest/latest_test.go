package latest

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
)

func TestNoUpdateOrWakeUpIsLost(t *testing.T) {
	var v Value[int]
	var writers sync.WaitGroup
	defer writers.Wait()
	for range 100 {
		writers.Go(func() { v.Update(func(n int) int { return n + 1 }) })
	}
	if n, err := v.Await(t.Context(), func(n int) bool { return n == 100 }); n != 100 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestSlowFollowerSkipsToTheNewest(t *testing.T) {
	var v Value[int]
	var seen []int
	err := v.Follow(t.Context(), func(n int) error {
		if seen = append(seen, n); n > 0 {
			return io.EOF
		}
		v.Set(1)
		v.Set(2)
		return nil
	})
	if !errors.Is(err, io.EOF) || !slices.Equal(seen, []int{0, 2}) {
		t.Errorf("saw %v, then %v", seen, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := v.Follow(ctx, func(int) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: %v", err)
	}
}

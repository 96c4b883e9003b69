// Package clock waits in a way that a context can cut short.
package clock

import (
	"context"
	"time"
)

// Sleep waits, and reports whether the context is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

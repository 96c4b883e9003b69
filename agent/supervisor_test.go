package agent

import (
	"testing"
	"time"
)

func TestBackOffDoublesUpToHalfAMinute(t *testing.T) {
	for failures, want := range map[uint32]time.Duration{
		1: 500 * time.Millisecond, 2: time.Second, 6: 16 * time.Second, 7: 30 * time.Second, 1 << 31: 30 * time.Second,
	} {
		if got := backOff(failures); got != want {
			t.Errorf("after %d exits in a row: %s, want %s", failures, got, want)
		}
	}
}

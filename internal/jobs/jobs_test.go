package jobs

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestWordLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 20_000 {
		text := make([]byte, rng.IntN(40))
		for i := range text {
			text[i] = byte(rng.IntN(256))
		}
		want := bytes.IndexAny(text, " \t\n\v\f\r")
		if want < 0 {
			want = len(text)
		}
		if got := wordLength(text); got != want {
			t.Fatalf("%q: got %d, want %d", text, got, want)
		}
	}
}

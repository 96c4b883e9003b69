package spec

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Every run tries the same cases, unless -rapid.seed asks for others.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestRangesExpandInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, want := "", []string{""}
		for range rapid.IntRange(0, 3).Draw(t, "ranges") {
			text := rapid.StringMatching(`[a-z.%-]{0,3}`).Draw(t, "text")
			var spans, numbers, longer []string
			for range rapid.IntRange(1, 3).Draw(t, "spans") {
				first, more, width := rapid.IntRange(0, 101).Draw(t, "first"), rapid.IntRange(0, 3).Draw(t, "more"), rapid.IntRange(1, 3).Draw(t, "width")
				span := fmt.Sprintf("%0*d", width, first)
				if more > 0 {
					span += fmt.Sprint("-", first+more)
				}
				spans = append(spans, span)
				for n := range more + 1 {
					numbers = append(numbers, fmt.Sprintf("%0*d", width, first+n))
				}
			}
			for _, head := range want {
				for _, number := range numbers {
					longer = append(longer, head+text+number)
				}
			}
			pattern, want = pattern+text+"["+strings.Join(spans, ",")+"]", longer
		}
		if got, err := expand(pattern); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", pattern, got, err, want)
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"w[01-20, 25]", "[1-100][1-101]", "[0-2147483647]", "[99999999999999999999]", "[2-1]", "[[1]]", "[1-]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		names, err := expand(pattern)
		if (err == nil) != (len(names) > 0) || len(names) > maxHosts {
			t.Fatalf("%q: %d names, %v", pattern, len(names), err)
		}
		head, _, _ := strings.Cut(pattern, "[")
		for _, name := range names {
			if !strings.HasPrefix(name, head) {
				t.Fatalf("%q stands for %q", pattern, name)
			}
		}
	})
}

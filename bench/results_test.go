package main

import (
	"strings"
	"testing"
)

func TestLeadIsOverTheBestPeersMedian(t *testing.T) {
	var r results
	for _, seconds := range []float64{9, 2, 1} {
		r.add(cell{shellTable, "put", "Howdah"}, "s", seconds)
	}
	r.add(cell{shellTable, "put", "Howdah, other client"}, "s", 0.5)
	r.add(cell{shellTable, "put", "slow"}, "s", 100)
	r.add(cell{shellTable, "put", "fast"}, "s", 6)
	r.add(cell{shellTable, "rate", "Howdah"}, "ops/s", 1500)
	r.add(cell{shellTable, "rate", "fast"}, "ops/s", 3000)
	var out strings.Builder
	r.print(&out)
	const want = "| put | 2.00 s | 0.500 s | 100 s | 6.00 s | 3.0× |\n| rate | 1500 ops/s |  |  | 3000 ops/s | 0.5× |\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got:\n%s\nwant it to end with:\n%s", &out, want)
	}
}

package namespace

import (
	"slices"

	"github.com/howdah-project/howdah/daemons/namenode/internal/statepb"
)

const (
	// perMilli is more ids or stamps than a leader can issue in a millisecond.
	// So a counter that is set from the time is ahead of any that was set before.
	perMilli = 1 << 10
	// margin allows for numbers on DataNodes that have not reported yet.
	margin = 1 << 24
	// maxSkipped bounds the ranges. Each leader that issues a block adds one.
	maxSkipped = 4096
)

// Skipped returns the block ids that may never have been issued.
func (v View) Skipped() (*statepb.Skipped, error) {
	skipped := new(statepb.Skipped)
	_, err := v.get([]byte{skippedSpace}, skipped)
	return skipped, err
}

// advance runs for every leader, since none can tell whether its state is an
// old copy that was put back.
func (t *tx) advance(op *statepb.Advance) (*statepb.Result, error) {
	h, now := t.counters(), uint64(max(t.now, 0))
	past := func(counter, named uint64) uint64 {
		if named > counter {
			counter = named + margin
		}
		if op.NewPool {
			return counter
		}
		return max(counter, now*perMilli)
	}
	h.LastTerm = max(h.LastTerm+1, op.Term+1, now)
	h.LastStamp = past(h.LastStamp, op.Stamp)
	if last := past(h.LastBlock, op.Block); last > h.LastBlock {
		skipped, err := t.Skipped()
		if err != nil {
			return nil, err
		}
		t.putSkipped(skip(skipped.Ranges, &statepb.Range{First: h.LastBlock + 1, Last: last}))
		h.LastBlock = last
	}
	return &statepb.Result{Term: h.LastTerm}, nil
}

// skip appends a range. To make room it joins the two that have the fewest
// issued ids between them, which errs on the side of keeping replicas.
func skip(ranges []*statepb.Range, next *statepb.Range) []*statepb.Range {
	ranges = append(ranges, next)
	if len(ranges) == 1 {
		return ranges
	}
	between := func(i int) uint64 { return ranges[i].First - ranges[i-1].Last - 1 }
	closest := 1
	for i := 2; i < len(ranges); i++ {
		if between(i) < between(closest) {
			closest = i
		}
	}
	if between(closest) > 0 && len(ranges) <= maxSkipped {
		return ranges
	}
	ranges[closest-1].Last = ranges[closest].Last
	return slices.Delete(ranges, closest, closest+1)
}

func (t *tx) putSkipped(ranges []*statepb.Range) {
	t.effects.Skipped = &statepb.Skipped{Ranges: ranges}
	t.put([]byte{skippedSpace}, t.effects.Skipped)
}

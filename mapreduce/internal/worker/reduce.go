package worker

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/howdah-project/howdah/mapreduce/internal/sorter"
)

// sourceError blames one map's output.
type sourceError struct {
	source int
	err    error
}

func (e *sourceError) Error() string { return e.err.Error() }
func (e *sourceError) Unwrap() error { return e.err }

// metered tells what fraction of a stream each read was.
type metered struct {
	io.ReadCloser
	size int64
	took func(fraction float64)
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	m.took(float64(n) / float64(m.size))
	return n, err
}

func (w *worker) runReduce(ctx context.Context, t *Task, p Program) error {
	a := t.Assignment
	spills, err := w.scratch.spills(w.scratch.pick(), t)
	if err != nil {
		return err
	}
	defer os.RemoveAll(spills.Dir)
	var fetched float64
	took := func(fraction float64) {
		fetched += fraction
		t.advance(0.95 * fetched / float64(len(a.Sources)))
	}
	segments := make([]sorter.Segment, len(a.Sources))
	for i, source := range a.Sources {
		segments[i].Open = func() (io.ReadCloser, int64, error) {
			r, size, err := w.shuffle.Fetch(ctx, source.Node, source.Name, a.Task)
			return metered{r, size, took}, size, err
		}
		segments[i].Widest = source.Widest
		segments[i].Blame = func(err error) error { return &sourceError{i, fmt.Errorf("fetch from %s: %w", source.Node, err)} }
	}
	return w.writeOutput(ctx, t, func() error {
		groups, err := sorter.Merge(segments, p.Combine, spills)
		if err != nil {
			return err
		}
		defer groups.Close()
		err = t.outcome(p.Reduce(t, groups))
		// What was read is known to be sound only at the end of each segment. If
		// it is not, that is also the likely cause of the code's own error.
		for more := true; more; {
			t.Touch()
			_, more = groups.NextKey()
		}
		if damage := groups.Close(); damage != nil {
			return damage
		}
		t.counters["reduce input records"] = groups.Records()
		return err
	})
}

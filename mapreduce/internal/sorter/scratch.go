package sorter

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Scratch is a folder for runs. Its owner removes what a failure leaves there.
type Scratch struct {
	Dir string
	// Admit, if set, is asked before every write, and may refuse it.
	Admit func(bytes int) error
	// FanIn is how many segments are merged at once. Zero means 64.
	FanIn int
}

// mergeBytes bounds the records that a merge holds at once, unless they are only two.
const mergeBytes = 64 << 20

// batches cuts items into the groups that can each be merged in one pass.
func batches[T any](s Scratch, items []T, widest func(T) int) (groups [][]T) {
	start, held := 0, 0
	for i, item := range items {
		if n := i - start; n == cmp.Or(s.FanIn, 64) || n >= 2 && held+widest(item) > mergeBytes {
			groups, start, held = append(groups, items[start:i]), i, 0
		}
		held += widest(item)
	}
	return append(groups, items[start:])
}

type run struct {
	path   string
	ends   []int64
	widest int
}

type admitted struct {
	dst   io.Writer
	admit func(int) error
}

func (a admitted) Write(p []byte) (int, error) {
	if a.admit != nil {
		if err := a.admit(len(p)); err != nil {
			return 0, err
		}
	}
	return a.dst.Write(p)
}

func (s Scratch) write(fill func(*segmentWriter) error) (run, error) {
	// The NodeManager, which serves the last run, reads it through its group.
	f, err := os.OpenFile(filepath.Join(s.Dir, "run-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return run{}, fmt.Errorf("spill: %w", err)
	}
	defer f.Close()
	w := newSegmentWriter(admitted{f, s.Admit})
	if err := fill(w); err != nil {
		return run{}, err
	}
	w.flush()
	if err := errors.Join(w.err, f.Close()); err != nil {
		return run{}, fmt.Errorf("spill: %w", err)
	}
	return run{f.Name(), w.ends, w.widest}, nil
}

func (r run) segment(partition int) Segment {
	return Segment{Widest: r.widest, Open: func() (io.ReadCloser, int64, error) {
		var start int64
		if partition > 0 {
			start = r.ends[partition-1]
		}
		f, err := os.Open(r.path)
		if err != nil {
			return nil, 0, err
		}
		size := r.ends[partition] - start
		return struct {
			io.Reader
			io.Closer
		}{io.NewSectionReader(f, start, size), f}, size, nil
	}}
}

package worker

import (
	"bytes"
	"context"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/howdah-project/howdah/internal/yarn/shuffle"
	"github.com/howdah-project/howdah/mapreduce/internal/input"
	"github.com/howdah-project/howdah/mapreduce/internal/sorter"
)

// lines returns the task's input. If limit is not 0, a chunk gives about that many bytes at most.
func (w *worker) lines(ctx context.Context, t *Task, limit int, healthy func() bool) iter.Seq[[]byte] {
	chunks := t.Assignment.Chunks
	size := input.Split{Chunks: chunks}.Size()
	var read int64
	w.reader.Open = func(c input.Chunk) (input.Source, error) { return w.OpenInput(ctx, c) }
	w.reader.Advance = func(n int) {
		read += int64(n)
		t.advance(0.9 * min(float64(read)/float64(size), 1)) // The sort is the rest.
	}
	return func(yield func([]byte) bool) {
		var records int64
		more := true
		for i := 0; i < len(chunks) && more && t.err == nil; i++ {
			t.File = chunks[i].Path
			taken := 0
			t.fail(w.reader.Read(chunks[i], func(line []byte) bool {
				t.Touch()
				records++
				taken += len(line) + 1
				more = yield(line) && t.err == nil && healthy()
				return more && (limit == 0 || taken < limit)
			}))
		}
		t.counters["input records"], t.counters["input bytes"] = records, size
	}
}

func always() bool { return true }

func (w *worker) runMap(ctx context.Context, t *Task, p Program) error {
	a := t.Assignment
	if a.Reducers == 0 {
		return w.writeOutput(ctx, t, func() error { return t.outcome(p.Map(t, w.lines(ctx, t, 0, always))) })
	}
	local := w.scratch.pick()
	spills, err := w.scratch.spills(local, t)
	if err != nil {
		return err
	}
	defer os.RemoveAll(spills.Dir)
	if w.sorter == nil {
		w.sorter = sorter.New(sortBytes)
	}
	s := w.sorter
	s.Reset(sorter.Job{Partitions: a.Reducers, Partition: partitioner(p, a.Boundaries), Combine: p.Combine, Scratch: spills})
	t.Sink = s.Add
	lines := w.lines(ctx, t, 0, func() bool { return s.Err() == nil })
	if err := t.outcome(p.Map(t, lines)); err != nil {
		return err
	}

	data := filepath.Join(local, shuffle.DataPath(a.Name))
	if err := os.MkdirAll(filepath.Dir(data), 0o770); err != nil {
		return err
	}
	ends, err := s.Finish(data)
	if err != nil {
		return err
	}
	t.counters["map output records"], t.counters["spilled records"] = s.Counts()
	t.counters["shuffled bytes"] = ends[len(ends)-1]
	t.widest = s.Widest()
	return os.WriteFile(filepath.Join(local, shuffle.IndexPath(a.Name)), shuffle.Index(ends), 0o640)
}

func partitioner(p Program, boundaries [][]byte) func([]byte, int) int {
	switch {
	case len(boundaries) > 0:
		return sorter.Ranges(boundaries)
	case p.Partition != nil:
		return p.Partition
	}
	table := crc32.MakeTable(crc32.Castagnoli)
	return func(key []byte, n int) int { return int(crc32.Checksum(key, table) % uint32(n)) }
}

const (
	// SampleBytes is how much is read at each place that is sampled.
	SampleBytes = 32 << 10
	sampleKeys  = 100_000
	// Any boundaries give the right order. Longer ones would only balance better.
	sampleKeyBytes = 512
)

// sample returns the keys that cut the map's output into equal partitions.
func (w *worker) sample(ctx context.Context, t *Task, p Program) ([][]byte, error) {
	var keys [][]byte
	var seen int
	t.Sink = func(key, _ []byte) {
		key = key[:min(len(key), sampleKeyBytes)]
		if seen++; len(keys) < sampleKeys {
			keys = append(keys, bytes.Clone(key))
		} else if i := rand.IntN(seen); i < len(keys) {
			keys[i] = append(keys[i][:0], key...)
		}
	}
	if err := t.outcome(p.Map(t, w.lines(ctx, t, SampleBytes, always))); err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		keys = [][]byte{{}}
	}
	slices.SortFunc(keys, bytes.Compare)
	boundaries := make([][]byte, t.Assignment.Reducers-1)
	for i := range boundaries {
		boundaries[i] = keys[(i+1)*len(keys)/t.Assignment.Reducers]
	}
	return boundaries, nil
}

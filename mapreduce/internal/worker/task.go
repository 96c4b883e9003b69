package worker

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/howdah-project/howdah/mapreduce/internal/tracker"
	"github.com/howdah-project/howdah/mapreduce/internal/umbilical"
)

const (
	maxCounterName = 128
	outputBuffer   = 32 << 10
)

// Task is a running attempt, as the job's code sees it.
type Task struct {
	Assignment umbilical.Assignment
	// Sink takes what the job's code emits.
	Sink func(key, value []byte)
	// File is the input that is being read.
	File string

	counters tracker.Counters
	widest   int           // of a map's output
	progress atomic.Uint64 // a float64
	// quiet counts the heartbeats since the task last did something.
	quiet atomic.Int64
	err   error
}

// Touch notes that the task does not hang. It is cheap enough for every record.
func (t *Task) Touch() {
	if t.quiet.Load() != 0 {
		t.quiet.Store(0)
	}
}

// Err returns the first failure of the task's input or output.
func (t *Task) Err() error { return t.err }

func (t *Task) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Add adds to a counter.
func (t *Task) Add(name string, n int64) {
	t.Touch()
	if t.counters[name] += n; len(t.counters) > tracker.MaxCounters || len(name) > maxCounterName {
		delete(t.counters, name)
		t.fail(fmt.Errorf("the counter %.40q is past the limits of %d counters with names of %d bytes", name, tracker.MaxCounters, maxCounterName))
	}
}

func (t *Task) advance(progress float64) {
	t.Touch()
	t.progress.Store(math.Float64bits(progress))
}

// outcome takes the result of the job's code. An earlier failure of the
// engine's counts instead, since it may be the cause.
func (t *Task) outcome(err error) error {
	t.fail(err)
	return t.err
}

// writeOutput has what produce emits written to the attempt's output file.
func (w *worker) writeOutput(ctx context.Context, t *Task, produce func() error) error {
	f, err := w.CreateDraft(ctx, t.Assignment.Output)
	if err != nil {
		return err
	}
	defer f.Abort()
	buf := make([]byte, 0, 2*outputBuffer)
	var records int64
	flush := func() {
		_, err := f.Write(buf)
		t.fail(err)
		buf = buf[:0]
	}
	t.Sink = func(key, value []byte) {
		records++
		if buf = append(buf, key...); len(value) > 0 {
			buf = append(append(buf, '\t'), value...)
		}
		if buf = append(buf, '\n'); len(buf) >= outputBuffer {
			flush()
		}
	}
	if err := produce(); err != nil {
		return err
	}
	flush()
	t.fail(f.Close())
	t.counters["output records"], t.counters["output bytes"] = records, f.Size()
	return t.err
}

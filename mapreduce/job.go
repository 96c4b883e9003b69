package mapreduce

import (
	"cmp"
	"iter"
	"time"

	"github.com/howdah-project/howdah/mapreduce/internal/sorter"
	"github.com/howdah-project/howdah/mapreduce/internal/worker"
)

// Job is a program for the cluster.
type Job struct {
	// Name tells the job from the others of its executable.
	Name string

	// Map is called once for each task, with its lines. They have no line ends.
	Map func(t *Task, lines iter.Seq[[]byte]) error

	// Combine, if set, folds a value into the earlier ones of its key before
	// they are sorted. It may change acc in place and return it. It is called
	// any number of times, also on its own results, so it must be associative.
	Combine func(key, acc, value []byte) []byte

	// Reduce is called once for each task, with its keys in order. If it is
	// nil, what Map emits is the output.
	Reduce func(t *Task, groups iter.Seq2[[]byte, Values]) error

	// Partition, if set, picks a key's reduce task, from 0 to n-1, in place of a hash.
	Partition func(key []byte, n int) int

	// TotalOrder partitions by ranges of keys, so that the part files follow
	// each other in order. Map is first run on a sample to find the ranges.
	TotalOrder bool

	// MemoryMiB is memory for the job's own code, beyond the 100 MiB or so
	// that a worker has to spare.
	MemoryMiB int

	// Timeout fails an attempt that neither reads, emits nor counts for so long.
	// It is ten minutes if zero, as in Hadoop.
	Timeout time.Duration
}

// Task is one attempt of a map or a reduce. It is not safe for concurrent use.
type Task struct{ task *worker.Task }

// Emit hands a record to the next phase. After the last phase it becomes a line
// of output: the key and, unless the value is empty, a tab and the value.
//
// If that fails, the task's input ends early and the task fails.
func (t *Task) Emit(key, value []byte) {
	t.task.Touch()
	t.task.Sink(key, value)
}

// Count adds to one of the job's counters. A job may have 200, counting the
// engine's own.
func (t *Task) Count(name string, n int64) { t.task.Add(name, n) }

// Args returns Options.Args.
func (t *Task) Args() []string { return t.task.Assignment.Args }

// InputFile returns the path of the file that a map's latest line is from.
func (t *Task) InputFile() string { return t.task.File }

// Values are the values of one key. They can be read once.
type Values struct {
	groups *sorter.Groups
	task   *worker.Task
}

// All returns the values, in the order of the maps that emitted them.
func (v Values) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			v.task.Touch()
			if value, ok := v.groups.NextValue(); !ok || !yield(value) {
				return
			}
		}
	}
}

func (j *Job) program() worker.Program {
	p := worker.Program{
		Map:     func(t *worker.Task, lines iter.Seq[[]byte]) error { return j.Map(&Task{t}, lines) },
		Combine: j.Combine, Partition: j.Partition, Timeout: cmp.Or(j.Timeout, 10*time.Minute),
	}
	p.Reduce = func(t *worker.Task, groups *sorter.Groups) error {
		return j.Reduce(&Task{t}, func(yield func([]byte, Values) bool) {
			for t.Err() == nil {
				t.Touch()
				if key, ok := groups.NextKey(); !ok || !yield(key, Values{groups, t}) {
					return
				}
			}
		})
	}
	return p
}

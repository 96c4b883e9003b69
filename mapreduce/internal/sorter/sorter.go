package sorter

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
)

// Job says how one map task's records are sorted.
type Job struct {
	Partitions int
	Partition  func(key []byte, partitions int) int
	Combine    Combine // optional
	// Scratch is where spills go.
	Scratch Scratch
}

// Sorter collects a map task's records and writes them as one run. It keeps
// its memory from task to task.
type Sorter struct {
	arena       []byte
	refs, spare []ref
	count       int
	table       *table // nil unless the job combines

	job     Job
	spills  []run
	added   int64
	spilled int64
	err     error
}

// New returns a Sorter that uses up to the given bytes, of which it touches
// only what it needs. They are at most 4 GiB.
func New(memory int) *Sorter {
	// A record takes two refs and up to four slots, while the table grows.
	records := max(memory/(2*16+4*8)*3/8, 1)
	return &Sorter{
		arena: large[byte](memory / 8 * 5)[:0],
		refs:  large[ref](records),
		spare: large[ref](records),
	}
}

// Reset readies the Sorter for a task.
func (s *Sorter) Reset(job Job) {
	*s = Sorter{arena: s.arena[:0], refs: s.refs, spare: s.spare, job: job}
	if job.Combine != nil {
		s.table = newTable()
	}
}

// Add copies a record. An error is kept for Err and Finish.
func (s *Sorter) Add(key, value []byte) {
	s.added++
	if s.table != nil {
		s.combine(key, value)
		return
	}
	if (!s.fits(key, value) || s.count == len(s.refs)) && !s.makeRoom(key, value) {
		return
	}
	s.refs[s.count] = ref{prefix(key), s.store(key, value), s.partition(key)}
	s.count++
}

// Err returns the first error so far.
func (s *Sorter) Err() error { return s.err }

// Counts returns how many records were added, and how many were written to
// disk before the end because memory was full.
func (s *Sorter) Counts() (added, spilled int64) { return s.added, s.spilled }

func (s *Sorter) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Sorter) fits(key, value []byte) bool {
	size := len(key) + len(value)
	return size <= MaxRecord && size+maxHeader < cap(s.arena)-len(s.arena)
}

// makeRoom spills, and reports whether the record fits now.
func (s *Sorter) makeRoom(key, value []byte) bool {
	if s.count > 0 {
		s.spill()
	}
	if !s.fits(key, value) {
		s.fail(fmt.Errorf("a record of %s is larger than the limit of %s", humanize.IBytes(uint64(len(key)+len(value))),
			humanize.IBytes(uint64(min(MaxRecord, cap(s.arena)-maxHeader-1)))))
		return false
	}
	return true
}

func (s *Sorter) store(key, value []byte) uint32 {
	offset := len(s.arena)
	s.arena = appendRecord(s.arena, key, value)
	return uint32(offset)
}

func (s *Sorter) partition(key []byte) uint32 {
	if s.job.Partitions == 1 {
		return 0
	}
	p := s.job.Partition(key, s.job.Partitions)
	if p < 0 || p >= s.job.Partitions {
		s.fail(fmt.Errorf("the partitioner chose %d of %d partitions for the key %.80q", p, s.job.Partitions, key))
		return 0
	}
	return uint32(p)
}

func (s *Sorter) spill() {
	s.spilled += int64(s.count)
	s.writeRun()
}

// writeRun sorts the records in memory, writes them to a run and forgets them.
func (s *Sorter) writeRun() {
	refs := s.refs[:s.count]
	if s.table != nil {
		refs = refs[:s.table.drain(refs)]
		for i := range refs {
			key := keyAt(s.arena, refs[i].offset)
			refs[i].prefix, refs[i].partition = prefix(key), s.partition(key)
		}
	}
	if s.err == nil {
		r, err := s.job.Scratch.write(func(w *segmentWriter) error {
			s.sortInto(w, refs)
			return nil
		})
		s.spills = append(s.spills, r)
		s.fail(err)
	}
	s.arena, s.count = s.arena[:0], 0
}

func (s *Sorter) sortInto(w *segmentWriter, refs []ref) {
	next := make([]uint32, s.job.Partitions)
	for _, r := range refs {
		next[r.partition]++
	}
	toStarts(next)
	for _, r := range refs {
		s.spare[next[r.partition]] = r
		next[r.partition]++
	}
	var start uint32
	for _, end := range next {
		sorted := s.spare[start:end]
		sortRefs(s.arena, sorted, refs[start:end], 0)
		// Finding a batch of records before copying them lets their cache misses overlap.
		var records [batchSize][]byte
		for ; len(sorted) > 0; sorted = sorted[min(batchSize, len(sorted)):] {
			batch := sorted[:min(batchSize, len(sorted))]
			for i, r := range batch {
				p := s.arena[r.offset:]
				_, _, size := bounds(p)
				records[i] = p[:size]
			}
			for _, record := range records[:len(batch)] {
				w.write(record)
			}
		}
		w.endSegment()
		start = end
	}
}

// Finish leaves all records in a run at path, and returns the offset at which
// each partition's segment ends.
func (s *Sorter) Finish(path string) ([]int64, error) {
	if s.table != nil {
		s.drainBatch()
	}
	s.writeRun()
	for s.err == nil && len(s.spills) > 1 {
		var merged []run
		for _, group := range batches(s.job.Scratch, s.spills, func(r run) int { return r.widest }) {
			r, err := s.mergeRuns(group)
			if err != nil {
				return nil, err
			}
			merged = append(merged, r)
		}
		s.spills = merged
	}
	if s.err != nil {
		return nil, s.err
	}
	return s.spills[0].ends, os.Rename(s.spills[0].path, path)
}

// Widest returns Segment.Widest for the run that Finish left.
func (s *Sorter) Widest() int { return s.spills[0].widest }

func (s *Sorter) mergeRuns(runs []run) (run, error) {
	if len(runs) == 1 {
		return runs[0], nil
	}
	merged, err := s.job.Scratch.write(func(w *segmentWriter) error {
		for p := range s.job.Partitions {
			segments := make([]Segment, len(runs))
			for i, r := range runs {
				segments[i] = r.segment(p)
			}
			if err := mergeInto(w, segments, s.job.Combine); err != nil {
				return err
			}
		}
		return nil
	})
	for _, r := range runs {
		err = errors.Join(err, os.Remove(r.path))
	}
	return merged, err
}

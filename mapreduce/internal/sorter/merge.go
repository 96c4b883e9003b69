package sorter

import (
	"bytes"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

// Groups is the merge of some segments, key by key.
type Groups struct {
	readers []*segmentReader
	heap    []*segmentReader // heap[0] has the least record
	taken   bool             // heap[0]'s record has been handed out
	started bool
	key     []byte
	prefix  uint64
	records int64
	err     error
}

// Merge opens the segments. While they are too many or too wide to read at once, it
// first merges them into fewer in the scratch folder.
func Merge(segments []Segment, combine Combine, scratch Scratch) (*Groups, error) {
	var previous []run
	for {
		groups := batches(scratch, segments, func(s Segment) int { return s.Widest })
		if len(groups) == 1 {
			return open(segments)
		}
		var runs []run
		var merged []Segment
		for _, group := range groups {
			r, err := scratch.write(func(w *segmentWriter) error { return mergeInto(w, group, combine) })
			if err != nil {
				return nil, err
			}
			runs, merged = append(runs, r), append(merged, r.segment(0))
		}
		for _, r := range previous {
			if err := os.Remove(r.path); err != nil {
				return nil, err
			}
		}
		previous, segments = runs, merged
	}
}

func open(segments []Segment) (*Groups, error) {
	g := &Groups{readers: make([]*segmentReader, len(segments))}
	var opening errgroup.Group
	for i, s := range segments {
		opening.Go(func() (err error) {
			g.readers[i], err = s.open(i)
			return err
		})
	}
	g.err = opening.Wait()
	for _, r := range g.readers {
		if g.err != nil {
			break
		}
		var ok bool
		if ok, g.err = r.next(); ok {
			g.heap = append(g.heap, r)
		}
	}
	if g.err != nil {
		g.Close()
		return nil, g.err
	}
	for i := len(g.heap)/2 - 1; i >= 0; i-- {
		g.sink(i)
	}
	return g, nil
}

// NextKey moves to the next key, past any unread values of the last. The key
// is valid until the next call.
func (g *Groups) NextKey() ([]byte, bool) {
	for more := g.started; more; {
		_, more = g.NextValue()
	}
	if len(g.heap) == 0 {
		return nil, false
	}
	top := g.heap[0]
	g.started, g.key, g.prefix = true, append(g.key[:0], top.key...), top.prefix
	return g.key[:len(g.key):len(g.key)], true
}

// NextValue returns the key's next value, which is valid until the next call.
func (g *Groups) NextValue() ([]byte, bool) {
	if g.taken {
		g.advance()
	}
	if len(g.heap) == 0 {
		return nil, false
	}
	top := g.heap[0]
	if top.prefix != g.prefix || isLong(g.prefix) && !bytes.Equal(top.key, g.key) {
		return nil, false
	}
	g.taken = true
	g.records++
	return top.value, true
}

// Records returns how many values have been passed.
func (g *Groups) Records() int64 { return g.records }

// Close ends the merge and returns its error. Records are known to be sound
// only once all have been read and Close has returned nil.
func (g *Groups) Close() error {
	for _, r := range g.readers {
		if r != nil {
			r.src.Close()
		}
	}
	g.readers, g.heap, g.taken = nil, nil, false
	return g.err
}

func (g *Groups) advance() {
	g.taken = false
	ok, err := g.heap[0].next()
	if err != nil {
		g.err, g.heap = err, nil
		return
	}
	if !ok {
		last := len(g.heap) - 1
		g.heap[0], g.heap = g.heap[last], g.heap[:last]
	}
	g.sink(0)
}

func (g *Groups) sink(i int) {
	h := g.heap
	for child := 2*i + 1; child < len(h); i, child = child, 2*child+1 {
		if child+1 < len(h) && h[child+1].before(h[child]) {
			child++
		}
		if !h[child].before(h[i]) {
			return
		}
		h[i], h[child] = h[child], h[i]
	}
}

func (r *segmentReader) before(o *segmentReader) bool {
	if r.prefix != o.prefix {
		return r.prefix < o.prefix
	}
	return r.beforeTied(o)
}

func (r *segmentReader) beforeTied(o *segmentReader) bool {
	if isLong(r.prefix) {
		if c := bytes.Compare(r.key, o.key); c != 0 {
			return c < 0
		}
	}
	return r.order < o.order
}

var errCombinedTooLarge = errors.New("the combiner made a record that is larger than the limit")

// mergeInto writes the merge of the segments as one segment.
func mergeInto(w *segmentWriter, segments []Segment, combine Combine) error {
	g, err := open(segments)
	if err != nil {
		return err
	}
	defer g.Close()
	var acc []byte
	var growth growth
	for combine == nil && len(g.heap) > 0 && w.err == nil {
		w.write(g.heap[0].record)
		g.advance()
	}
	for key, ok := g.NextKey(); ok && w.err == nil; key, ok = g.NextKey() {
		value, _ := g.NextValue()
		acc = append(acc[:0], value...)
		for value, ok := g.NextValue(); ok; value, ok = g.NextValue() {
			if growth.allows(key, acc, value) {
				value = combine(key, acc, value)
				growth.note(len(acc), len(value))
			} else {
				w.writePair(key, acc)
			}
			if len(key)+len(value) > MaxRecord {
				return errCombinedTooLarge
			}
			acc = append(acc[:0], value...) // Copied, since it may be the reader's.
		}
		w.writePair(key, acc)
	}
	w.endSegment()
	return g.Close()
}

package sorter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// MaxRecord is the most that a key and its value may hold together.
const MaxRecord = 48 << 20

// ErrDamaged means that a segment is not what was written.
var ErrDamaged = errors.New("the sorted data is damaged")

const (
	ioBuffer  = 256 << 10
	maxHeader = 2 * binary.MaxVarintLen32
)

func checksum(crc uint32, p []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), p)
}

func appendRecord(dst, key, value []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(key)))
	dst = binary.AppendUvarint(dst, uint64(len(value)))
	return append(append(dst, key...), value...)
}

// bounds returns where the key and the value of the record at the start of p
// begin, and where it ends, which may be beyond p. All are 0 if p does not
// begin with a whole and plausible header.
func bounds(p []byte) (key, value, end int) {
	if len(p) >= 2 && p[0]|p[1] < 0x80 {
		return 2, 2 + int(p[0]), 2 + int(p[0]) + int(p[1])
	}
	k, n := binary.Uvarint(p)
	if n <= 0 || k > MaxRecord {
		return 0, 0, 0
	}
	v, m := binary.Uvarint(p[n:])
	if m <= 0 || v > MaxRecord {
		return 0, 0, 0
	}
	return n + m, n + m + int(k), n + m + int(k+v)
}

// segmentWriter writes one segment after another. Its first error sticks.
type segmentWriter struct {
	dst     io.Writer
	buf     []byte
	summed  int // how much of buf is in crc, or in an earlier segment
	crc     uint32
	flushed int64
	widest  int     // no record is longer
	ends    []int64 // of the finished segments
	err     error
}

func newSegmentWriter(dst io.Writer) *segmentWriter {
	return &segmentWriter{dst: dst, buf: make([]byte, 0, 2*ioBuffer)}
}

func (w *segmentWriter) write(record []byte) {
	if w.buf = append(w.buf, record...); len(w.buf) >= ioBuffer {
		w.flush()
	}
}

func (w *segmentWriter) writePair(key, value []byte) {
	if w.buf = appendRecord(w.buf, key, value); len(w.buf) >= ioBuffer {
		w.flush()
	}
}

func (w *segmentWriter) endSegment() {
	w.buf = binary.BigEndian.AppendUint32(w.buf, checksum(w.crc, w.buf[w.summed:]))
	w.crc, w.summed = 0, len(w.buf)
	w.ends = append(w.ends, w.flushed+int64(len(w.buf)))
}

func (w *segmentWriter) flush() {
	w.crc = checksum(w.crc, w.buf[w.summed:])
	if w.err == nil {
		_, w.err = w.dst.Write(w.buf)
	}
	w.flushed += int64(len(w.buf))
	w.widest = max(w.widest, len(w.buf))
	w.buf, w.summed = w.buf[:0], 0
}

// Segment is a sorted stream that is opened when a merge reaches it.
type Segment struct {
	// Open returns the stored bytes and their number.
	Open func() (io.ReadCloser, int64, error)
	// Blame, if set, wraps every error that comes from the segment.
	Blame func(error) error
	// Widest is at least the size of its largest record, which a merge must hold.
	Widest int
}

// segmentReader hands out records that stay valid until its next call.
type segmentReader struct {
	src    io.ReadCloser
	left   int64 // bytes of records still in src
	crc    uint32
	buf    []byte
	unread []byte
	blame  func(error) error
	order  int // among the segments of a merge

	record, key, value []byte
	prefix             uint64
}

func (s Segment) open(order int) (*segmentReader, error) {
	r := &segmentReader{blame: s.Blame, order: order}
	if r.blame == nil {
		r.blame = func(err error) error { return err }
	}
	src, size, err := s.Open()
	if err != nil {
		return nil, r.blame(err)
	}
	if size < crc32.Size {
		src.Close()
		return nil, r.blame(ErrDamaged)
	}
	r.src, r.left = src, size-crc32.Size
	r.buf = make([]byte, min(r.left, ioBuffer))
	return r, nil
}

// next reports whether there is another record. It checks the checksum before
// it says that there is none.
func (r *segmentReader) next() (bool, error) {
	for {
		key, value, end := bounds(r.unread)
		if end > 0 && end <= len(r.unread) {
			p := r.unread
			r.record, r.key, r.value, r.unread = p[:end], p[key:value:value], p[value:end:end], p[end:]
			r.prefix = prefix(r.key)
			return true, nil
		}
		if r.left == 0 && len(r.unread) == 0 {
			return false, r.verify()
		}
		if r.left == 0 || end == 0 && len(r.unread) >= maxHeader || int64(end-len(r.unread)) > r.left {
			return false, r.blame(ErrDamaged)
		}
		if err := r.fill(max(end, maxHeader)); err != nil {
			return false, r.blame(err)
		}
	}
}

func (r *segmentReader) fill(need int) error {
	if need > len(r.buf) || len(r.buf) > ioBuffer && need <= ioBuffer {
		r.buf = make([]byte, max(need, ioBuffer))
	}
	have := copy(r.buf, r.unread)
	room := r.buf[have:]
	room = room[:min(int64(len(room)), r.left)]
	n, err := io.ReadAtLeast(r.src, room, min(need-have, len(room)))
	if err != nil {
		return cutShort(err)
	}
	r.crc, r.left, r.unread = checksum(r.crc, room[:n]), r.left-int64(n), r.buf[:have+n]
	return nil
}

func (r *segmentReader) verify() error {
	var sum [crc32.Size]byte
	if _, err := io.ReadFull(r.src, sum[:]); err != nil {
		return r.blame(cutShort(err))
	}
	if binary.BigEndian.Uint32(sum[:]) != r.crc {
		return r.blame(ErrDamaged)
	}
	return nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read sorted data: %w", err)
}

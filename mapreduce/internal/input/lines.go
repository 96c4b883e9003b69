package input

import (
	"bytes"
	"errors"
	"io"

	"github.com/dustin/go-humanize"
)

// MaxLine is the length of the longest line that a job reads.
const MaxLine = 32 << 20

const lineBuffer = 256 << 10

// scanner cuts a stream at LF, CRLF and CR, as Hadoop's LineReader does.
type scanner struct {
	src  io.Reader
	err  error // from src
	buf  []byte
	r, w int   // buf[r:w] is unread
	pos  int64 // of buf[r] in the stream
	// The first LF and CR in buf[r:w], or w if there is none. A value below r
	// is stale. Without them a file that lacks one kind of line end would be
	// searched to the buffer's end for every line.
	lf, cr int
}

func newScanner(src io.Reader, pos int64, buf []byte) *scanner {
	return &scanner{src: src, buf: buf, pos: pos, lf: -1, cr: -1}
}

// next returns the next line without its end, or io.EOF.
func (s *scanner) next() ([]byte, error) {
	for {
		if s.lf < s.r {
			s.lf = s.find('\n')
		}
		if s.cr < s.r {
			s.cr = s.find('\r')
		}
		switch {
		case s.lf < s.cr:
			return s.take(s.lf, s.lf+1), nil
		case s.cr+1 == s.lf && s.lf < s.w:
			return s.take(s.cr, s.cr+2), nil
		case s.cr+1 < s.w:
			return s.take(s.cr, s.cr+1), nil
		case s.err == nil:
			s.fill() // also after a final CR, which an LF may follow
		case !errors.Is(s.err, io.EOF) || s.r == s.w:
			return nil, s.err
		default:
			return s.take(s.cr, s.w), nil
		}
	}
}

func (s *scanner) find(c byte) int {
	if i := bytes.IndexByte(s.buf[s.r:s.w], c); i >= 0 {
		return s.r + i
	}
	return s.w
}

func (s *scanner) take(end, next int) []byte {
	line := s.buf[s.r:end:end]
	s.pos += int64(next - s.r)
	s.r = next
	return line
}

func (s *scanner) fill() {
	unread := s.buf[s.r:s.w]
	if len(unread) == len(s.buf) {
		const limit = MaxLine + len("\r\n")
		if len(s.buf) >= limit {
			s.err = refuse("it has a line of more than %s", humanize.IBytes(MaxLine))
			return
		}
		s.buf = make([]byte, min(2*len(s.buf), limit))
	}
	s.r, s.w, s.lf, s.cr = 0, copy(s.buf, unread), -1, -1
	// Reading at least as much as is unread keeps a long line from being
	// searched again for every few bytes that arrive.
	for least := min(2*s.w+1, len(s.buf)); s.w < least && s.err == nil; {
		var n int
		n, s.err = s.src.Read(s.buf[s.w:])
		s.w += n
	}
}

package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
)

// Source is an open input file.
type Source interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Reader reads the lines of chunks.
type Reader struct {
	Open func(Chunk) (Source, error)
	// Advance, if set, is told of each run of stored bytes that was read.
	Advance func(bytes int)
	buf     []byte
}

// Read calls yield with each line of the chunk until it returns false. A line
// is valid only during that call.
//
// As in Hadoop's LineRecordReader, a chunk has the lines that begin after its
// first byte and no later than the byte after its last; the first chunk also
// has the first line.
func (r *Reader) Read(c Chunk, yield func(line []byte) bool) error {
	if err := r.read(c, yield); err != nil {
		return fmt.Errorf("read %s: %w", c.Path, err)
	}
	return nil
}

func (r *Reader) read(c Chunk, yield func([]byte) bool) error {
	f, err := r.Open(c)
	if err != nil {
		return err
	}
	defer f.Close()
	src, whole, err := r.decode(f, c)
	if err != nil || src == nil {
		return err
	}
	if r.buf == nil {
		r.buf = make([]byte, lineBuffer)
	}
	s := newScanner(src, c.Offset, r.buf)
	end := c.Offset + c.Length
	if whole {
		end = math.MaxInt64
	}
	line, err := s.next()
	if err == nil && c.Offset == 0 {
		onlyMark := s.pos == int64(len(utf8BOM)) && string(line) == utf8BOM
		if !onlyMark && !yield(bytes.TrimPrefix(line, []byte(utf8BOM))) {
			return nil
		}
	}
	for err == nil && s.pos <= end {
		if line, err = s.next(); err == nil && !yield(line) {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// decode returns the file's text from the chunk's offset on, and whether the
// chunk stands for the whole file. It returns nil if another chunk does.
func (r *Reader) decode(f Source, c Chunk) (text io.Reader, whole bool, err error) {
	stored := &storedReader{src: f, left: c.FileSize - c.Offset, advance: r.Advance}
	if c.Offset > 0 {
		head := make([]byte, min(headSize, c.FileSize))
		if n, err := f.ReadAt(head, 0); n < len(head) {
			return nil, false, fmt.Errorf("read its first bytes: %w", noEOF(err))
		}
		if bytes.HasPrefix(head, []byte(gzipMagic)) || isUTF16(head) {
			return nil, true, nil
		}
		if err := checkHead(head); err != nil {
			return nil, false, err
		}
		_, err := f.Seek(c.Offset, io.SeekStart)
		return stored, false, err
	}

	head, text, err := peek(stored)
	if err != nil {
		return nil, false, err
	}
	if whole = bytes.HasPrefix(head, []byte(gzipMagic)); whole {
		z, err := gzip.NewReader(bufio.NewReaderSize(text, 64<<10))
		if err != nil {
			return nil, false, stored.blame(err)
		}
		if head, text, err = peek(gzipReader{z, stored}); err != nil {
			return nil, false, err
		}
	} else if namedGzip(c.Path) {
		return nil, false, refuse("it is named like a gzip file but is not one")
	}
	if isUTF16(head) {
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(text), true, nil
	}
	return text, whole, checkHead(head)
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte(utf16BEBOM)) ||
		bytes.HasPrefix(head, []byte(utf16LEBOM)) && !bytes.HasPrefix(head[2:], []byte{0, 0})
}

// peek returns the first bytes of src, and a reader of all of it.
func peek(src io.Reader) ([]byte, io.Reader, error) {
	head, err := io.ReadAll(io.LimitReader(src, headSize))
	return head, io.MultiReader(bytes.NewReader(head), src), err
}

// storedReader reads a file up to the length that it had when the job was
// planned, so that all chunks agree on its end even while it is appended to.
type storedReader struct {
	src     io.Reader
	left    int64
	advance func(int)
	failed  bool
}

func (s *storedReader) Read(p []byte) (int, error) {
	if s.left == 0 {
		return 0, io.EOF
	}
	n, err := s.src.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	if s.advance != nil {
		s.advance(n)
	}
	if err == nil || s.left == 0 {
		return n, nil
	}
	s.failed = true
	return n, noEOF(err)
}

func noEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return refuse("it has become shorter since the job was submitted")
	}
	return err
}

// blame tells a damaged gzip file from a failure to read it.
func (s *storedReader) blame(err error) error {
	var corrupt flate.CorruptInputError
	if !s.failed && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt)) {
		return refuse("it is a damaged gzip file: %v", err)
	}
	return err
}

type gzipReader struct {
	z      *gzip.Reader
	stored *storedReader
}

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.z.Read(p)
	return n, g.stored.blame(err)
}

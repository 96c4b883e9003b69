package transfer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// A BlockReader reads a range of one replica, and returns only bytes that match
// their CRCs. Whole chunks go from the socket straight to the caller's buffer.
type BlockReader struct {
	dialer *Dialer
	conn   *Conn // nil once it is given back
	sum    Checksum

	// The stream is at offset, and the range is [from, to). DataNodes send
	// whole chunks, so the stream may begin before the range and end after it.
	offset, from, to int64
	// left bytes of the current packet are unread, and sums has their CRCs.
	left int
	sums []byte
	// ready is the verified part of chunk that the caller has yet to get.
	ready            []byte
	chunk, sumBuffer []byte
}

// OpenRead asks a DataNode for length bytes of a block, at least one.
func (d *Dialer) OpenRead(ctx context.Context, address string, timeout time.Duration, header *hdfspb.ClientOperationHeaderProto, offset, length int64) (*BlockReader, error) {
	conn, response, err := d.Request(ctx, address, timeout, OpRead, &hdfspb.OpReadBlockProto{Header: header, Offset: new(uint64(offset)), Len: new(uint64(length))})
	if err != nil {
		return nil, err
	}
	info := response.GetReadOpChecksumInfo()
	sum, err := NewChecksum(info.GetChecksum().GetType(), info.GetChecksum().GetBytesPerChecksum())
	start := int64(info.GetChunkOffset())
	if err == nil && start != offset-offset%sum.Chunk() {
		err = fmt.Errorf("asked for byte %d, it starts at byte %d", offset, start)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &BlockReader{dialer: d, conn: conn, sum: sum, offset: start, from: offset, to: offset + length}, nil
}

// Read fills p, unless the range ends first or there is an error. It returns
// [io.EOF] only after the range's last byte.
func (r *BlockReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.read(p[n:])
		n += more
	}
	if n > 0 && err == io.EOF { //nolint:errorlint // read returns it bare.
		err = nil
	}
	return n, err
}

func (r *BlockReader) read(p []byte) (int, error) {
	if len(r.ready) > 0 {
		n := copy(p, r.ready)
		r.ready = r.ready[n:]
		return n, nil
	}
	if r.offset >= r.to {
		return 0, io.EOF
	}
	if r.left == 0 {
		if err := r.nextPacket(); err != nil {
			return 0, err
		}
	}
	n := int(min(int64(len(p)), r.to-r.offset, int64(r.left)))
	if n < r.left {
		n -= n % r.sum.chunk
	}
	if n > 0 && r.offset >= r.from {
		if err := r.fill(p[:n]); err != nil {
			return 0, err
		}
		return n, nil
	}
	start, size := r.offset, min(r.sum.chunk, r.left)
	r.chunk = slices.Grow(r.chunk[:0], size)[:size]
	if err := r.fill(r.chunk); err != nil {
		return 0, err
	}
	r.ready = r.chunk[min(max(r.from-start, 0), int64(size)):min(r.to-start, int64(size))]
	return 0, nil
}

func (r *BlockReader) nextPacket() error {
	h, n, err := r.conn.readHeader(r.sum)
	if err != nil {
		return err
	}
	if n == 0 || h.Offset != r.offset {
		return fmt.Errorf("it sent %d bytes at offset %d, where byte %d was due", n, h.Offset, r.offset)
	}
	size := int(r.sum.Size(int64(n)))
	r.sumBuffer = slices.Grow(r.sumBuffer[:0], size)[:size]
	r.left, r.sums = n, r.sumBuffer
	return r.conn.readFull(r.sums)
}

// fill reads and verifies the next chunks of the current packet.
func (r *BlockReader) fill(b []byte) error {
	if err := r.conn.readFull(b); err != nil {
		return err
	}
	if err := r.sum.Verify(r.sums, b, r.offset); err != nil {
		return err
	}
	r.sums = r.sums[r.sum.Size(int64(len(b))):]
	r.left -= len(b)
	if r.offset += int64(len(b)); r.offset >= r.to {
		r.finish()
	}
	return nil
}

// finish reads the empty last packet and gives the connection back. The status
// that the DataNode waits for travels with the next request.
func (r *BlockReader) finish() {
	if r.left > 0 {
		return
	}
	if h, n, err := r.conn.readHeader(r.sum); err == nil && h.Last && n == 0 &&
		r.conn.Write(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_CHECKSUM_OK.Enum()}) == nil {
		r.dialer.Release(r.conn)
		r.conn = nil
	}
}

// Close ends the read.
func (r *BlockReader) Close() {
	if r.conn != nil {
		r.conn.Close()
	}
}

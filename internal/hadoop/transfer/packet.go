package transfer

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

const (
	// PacketSize is the most data that Howdah puts in a packet. It is large
	// enough to make system calls rare, and small enough to stay in a core's cache.
	PacketSize = 512 << 10
	// maxPacket is Hadoop's limit on a packet's CRCs and data.
	maxPacket = 16 << 20
	// maxOffset keeps sums of offsets and lengths far from overflow.
	maxOffset = 1 << 60

	// HeartbeatSeqno marks an empty packet that keeps an idle pipeline open.
	HeartbeatSeqno = -1

	// headerRoom fits the two lengths and the longest header that is written.
	headerRoom = 6 + 27
	// Two sizes of buffer are pooled: for the packets of stock clients, and for Howdah's.
	smallBuffer = headerRoom + 65<<10
	largeBuffer = headerRoom + PacketSize + PacketSize/512*SumSize
)

// A Header describes a packet.
type Header struct {
	// Offset is where in the block the data belongs.
	Offset int64
	Seqno  int64
	// Last ends the block, and Sync asks that all so far be made durable.
	Last, Sync bool
}

// A Packet is a part of a block. Its header, CRCs and data lie side by side
// in one buffer, so that it is sent with one write and no copy.
type Packet struct {
	Header
	// Data may be resliced from its start, up to its capacity.
	Data []byte

	buffer []byte
	// The CRCs end at start, where the data begins.
	start, sums int
}

var smallPackets, largePackets sync.Pool

// NewPacket returns a packet with no data yet, and room for capacity bytes.
func NewPacket(sum Checksum, offset int64, capacity int) *Packet {
	start := headerRoom + int(sum.Size(int64(capacity)))
	size := start + capacity
	var p *Packet
	switch {
	case capacity == 0:
	case size <= smallBuffer:
		p, _ = smallPackets.Get().(*Packet)
		size = smallBuffer
	case size <= largeBuffer:
		p, _ = largePackets.Get().(*Packet)
		size = largeBuffer
	}
	if p == nil {
		p = &Packet{buffer: make([]byte, size)}
	}
	*p = Packet{Header: Header{Offset: offset}, Data: p.buffer[start : start : start+capacity], buffer: p.buffer, start: start}
	return p
}

// Release gives the packet's memory back.
func (p *Packet) Release() {
	switch len(p.buffer) {
	case smallBuffer:
		smallPackets.Put(p)
	case largeBuffer:
		largePackets.Put(p)
	}
}

// End returns the offset that follows the data.
func (p *Packet) End() int64 { return p.Offset + int64(len(p.Data)) }

// Sums returns the CRCs of the data.
func (p *Packet) Sums() []byte { return p.buffer[p.start-p.sums : p.start] }

// Grow sets the data's length, and returns the space for the CRCs and for the
// data, both of which the caller fills.
func (p *Packet) Grow(sum Checksum, n int) (sums, data []byte) {
	p.Data, p.sums = p.Data[:n], int(sum.Size(int64(n)))
	return p.Sums(), p.Data
}

// Seal computes the CRCs of the data.
func (p *Packet) Seal(sum Checksum) {
	sums, data := p.Grow(sum, len(p.Data))
	sum.Append(sums[:0], data)
}

// appendTo appends the two lengths and the PacketHeaderProto, whose fields all
// have a fixed width.
func (h Header) appendTo(b []byte, sums, data int) []byte {
	size := uint16(25)
	if h.Sync {
		size += 2
	}
	var last byte
	if h.Last {
		last = 1
	}
	b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(b, uint32(4+sums+data)), size)
	b = binary.LittleEndian.AppendUint64(append(b, 0x09), uint64(h.Offset))
	b = binary.LittleEndian.AppendUint64(append(b, 0x11), uint64(h.Seqno))
	b = binary.LittleEndian.AppendUint32(append(b, 0x18, last, 0x25), uint32(data))
	if h.Sync {
		b = append(b, 0x28, 1)
	}
	return b
}

// WritePacket writes a packet, the end of which may wait for [Conn.Flush].
func (c *Conn) WritePacket(p *Packet) error {
	var room [headerRoom]byte
	header := p.appendTo(room[:0], p.sums, len(p.Data))
	wire := p.buffer[p.start-p.sums-len(header) : p.start+len(p.Data)]
	copy(wire, header)
	_, err := c.w.Write(wire)
	return err
}

// SendPacket writes a packet and flushes.
func (c *Conn) SendPacket(p *Packet) error {
	if err := c.WritePacket(p); err != nil {
		return err
	}
	return c.Flush()
}

// Bare reports whether bytes go to the socket as they are, so that
// [Conn.SendFile] may be used.
func (c *Conn) Bare() bool {
	_, tcp := c.raw.(*net.TCPConn)
	return tcp && !c.encrypted
}

// SendFile sends a packet whose data is the next n bytes of a file. The kernel
// moves them to the socket.
func (c *Conn) SendFile(h Header, sums []byte, file io.Reader, n int) error {
	if _, err := c.w.Write(append(h.appendTo(c.w.AvailableBuffer(), len(sums), n), sums...)); err != nil {
		return err
	}
	if err := c.Flush(); err != nil {
		return err
	}
	_, err := io.CopyN(c.raw, file, int64(n))
	return err
}

// readHeader reads a packet up to its CRCs, and returns the length of its data.
func (c *Conn) readHeader(sum Checksum) (Header, int, error) {
	b, err := c.r.Peek(6)
	if err != nil {
		return Header{}, 0, unexpected(err)
	}
	payload, size := int64(binary.BigEndian.Uint32(b))-4, 6+int(binary.BigEndian.Uint16(b[4:]))
	if b, err = c.r.Peek(size); err != nil {
		return Header{}, 0, unexpected(err)
	}
	var h hdfspb.PacketHeaderProto
	if err := proto.Unmarshal(b[6:], &h); err != nil {
		return Header{}, 0, fmt.Errorf("read a packet's header: %w", err)
	}
	n, offset := int64(h.GetDataLen()), h.GetOffsetInBlock()
	if n < 0 || payload != n+sum.Size(n) || payload > maxPacket || offset < 0 || offset > maxOffset {
		return Header{}, 0, fmt.Errorf("a packet of %d bytes claims %d of data at offset %d; the limit is %d bytes", payload, n, offset, maxPacket)
	}
	_, err = c.r.Discard(size)
	return Header{Offset: offset, Seqno: h.GetSeqno(), Last: h.GetLastPacketInBlock(), Sync: h.GetSyncBlock()}, int(n), err
}

// ReadPacket reads a packet. It does not verify the data.
func (c *Conn) ReadPacket(sum Checksum) (*Packet, error) {
	h, n, err := c.readHeader(sum)
	if err != nil {
		return nil, err
	}
	p := NewPacket(sum, h.Offset, n)
	p.Header = h
	p.Grow(sum, n)
	if err := c.readFull(p.buffer[p.start-p.sums : p.start+n]); err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

package transfer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
)

// SumSize is the size of one chunk's CRC.
const SumSize = 4

const (
	minChunk = 16
	maxChunk = 64 << 10
)

// ErrChecksum means that data does not match its CRC.
var ErrChecksum = errors.New("checksum mismatch")

// A Checksum says how data is cut into chunks, and which CRC covers each.
// The zero value is not usable.
type Checksum struct {
	kind  hdfspb.ChecksumTypeProto
	chunk int
	table *crc32.Table
}

// DefaultChecksum is what Hadoop's clients write, so equal files get equal file checksums.
func DefaultChecksum() Checksum {
	return Checksum{hdfspb.ChecksumTypeProto_CHECKSUM_CRC32C, 512, crc32.MakeTable(crc32.Castagnoli)}
}

// NewChecksum refuses what cannot protect data, such as Hadoop's NULL type.
func NewChecksum(kind hdfspb.ChecksumTypeProto, chunk uint32) (Checksum, error) {
	if chunk < minChunk || chunk > maxChunk {
		return Checksum{}, fmt.Errorf("a checksum must cover %d to %d bytes, not %d", minChunk, maxChunk, chunk)
	}
	switch kind {
	case hdfspb.ChecksumTypeProto_CHECKSUM_CRC32C:
		return Checksum{kind, int(chunk), crc32.MakeTable(crc32.Castagnoli)}, nil
	case hdfspb.ChecksumTypeProto_CHECKSUM_CRC32:
		return Checksum{kind, int(chunk), crc32.IEEETable}, nil
	}
	return Checksum{}, fmt.Errorf("blocks need CRC32C or CRC32 checksums, not %v", kind)
}

// Kind returns which CRC is used.
func (c Checksum) Kind() hdfspb.ChecksumTypeProto { return c.kind }

// Chunk returns how many bytes one CRC covers.
func (c Checksum) Chunk() int64 { return int64(c.chunk) }

// Proto returns the protobuf form.
func (c Checksum) Proto() *hdfspb.ChecksumProto {
	return &hdfspb.ChecksumProto{Type: &c.kind, BytesPerChecksum: new(uint32(c.chunk))}
}

// Size returns the size of the CRCs of n bytes of data.
func (c Checksum) Size(n int64) int64 { return (n + c.Chunk() - 1) / c.Chunk() * SumSize }

// Update continues a CRC, which starts at zero, over more data.
func (c Checksum) Update(crc uint32, data []byte) uint32 { return crc32.Update(crc, c.table, data) }

// Append appends the CRC of each chunk of data.
func (c Checksum) Append(sums, data []byte) []byte {
	for len(data) > 0 {
		n := min(c.chunk, len(data))
		sums = binary.BigEndian.AppendUint32(sums, c.Update(0, data[:n]))
		data = data[n:]
	}
	return sums
}

// Matching returns the length of the leading chunks of data that match sums,
// which has a CRC for each chunk.
func (c Checksum) Matching(sums, data []byte) int {
	for at := 0; at < len(data); at, sums = at+c.chunk, sums[SumSize:] {
		if c.Update(0, data[at:min(at+c.chunk, len(data))]) != binary.BigEndian.Uint32(sums) {
			return at
		}
	}
	return len(data)
}

// Verify returns an error that matches [ErrChecksum] unless all of data, which
// lies at the offset in its block, matches sums.
func (c Checksum) Verify(sums, data []byte, offset int64) error {
	if n := c.Matching(sums, data); n < len(data) {
		return fmt.Errorf("%w at byte %d", ErrChecksum, offset+int64(n))
	}
	return nil
}

// Join continues a CRC over n more bytes, of which only the chunks' CRCs are known.
//
// Appending k bytes multiplies a CRC by x^8k, modulo its polynomial, and adds
// the CRC of those bytes.
func (c Checksum) Join(crc uint32, sums []byte, n int64) uint32 {
	shift := c.power(c.chunk)
	for ; n > 0; n, sums = n-c.Chunk(), sums[SumSize:] {
		if n < c.Chunk() {
			shift = c.power(int(n))
		}
		crc = c.multiply(crc, shift) ^ binary.BigEndian.Uint32(sums)
	}
	return crc
}

// power returns x^8k. The top bit is the coefficient of x^0.
func (c Checksum) power(k int) uint32 {
	p := uint32(1 << 31)
	for range k {
		p = c.table[byte(p)] ^ p>>8
	}
	return p
}

func (c Checksum) multiply(a, b uint32) (product uint32) {
	polynomial := c.table[0x80]
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ polynomial&-(b&1)
	}
	return product
}

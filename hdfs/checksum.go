package hdfs

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// A Checksum is a file's checksum as hadoop fs -checksum prints it. Files with
// the same content have the same one if their block size is the same too.
type Checksum struct {
	// Algorithm is a name such as MD5-of-0MD5-of-512CRC32C.
	Algorithm string
	Bytes     []byte
}

// Checksum has the DataNodes digest the CRCs that they keep. It reads no data.
func (c *Client) Checksum(ctx context.Context, name string) (Checksum, error) {
	l, err := c.openLayout(ctx, c.Abs(name))
	if err != nil {
		return Checksum{}, pathError("checksum", name, err)
	}
	var digests []byte
	first := &hdfspb.OpBlockChecksumResponseProto{CrcType: hdfspb.ChecksumTypeProto_CHECKSUM_CRC32.Enum()}
	for offset := int64(0); offset < l.size; {
		b, err := l.block(ctx, offset, false)
		if err != nil {
			return Checksum{}, pathError("checksum", name, err)
		}
		r, err := c.blockChecksum(ctx, b, l.end(b)-offset)
		if err != nil {
			return Checksum{}, pathError("checksum", name, err)
		}
		if offset == 0 {
			first = r
		}
		digests, offset = append(digests, r.BlockChecksum...), l.end(b)
	}
	var perBlock uint64
	if len(digests) > md5.Size {
		perBlock = first.GetCrcPerBlock()
	}
	// Hadoop digests the whole of a buffer that grows by doubling.
	size := 32
	for size < len(digests) {
		size *= 2
	}
	digest := md5.Sum(append(digests, make([]byte, size-len(digests))...))
	return Checksum{
		Algorithm: fmt.Sprintf("MD5-of-%dMD5-of-%d%s", perBlock, first.GetBytesPerCrc(), strings.TrimPrefix(first.GetCrcType().String(), "CHECKSUM_")),
		Bytes:     append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, first.GetBytesPerCrc()), perBlock), digest[:]...),
	}, nil
}

func (c *Client) blockChecksum(ctx context.Context, b *hdfspb.LocatedBlockProto, length int64) (*hdfspb.OpBlockChecksumResponseProto, error) {
	prefix := &hdfspb.ExtendedBlockProto{PoolId: b.B.PoolId, BlockId: b.B.BlockId, GenerationStamp: b.B.GenerationStamp, NumBytes: new(uint64(length))}
	var faults faults
	for _, node := range c.ranked(b) {
		conn, r, err := c.datanodes.Request(ctx, transfer.Address(node), lastReadTimeout, transfer.OpChecksum,
			&hdfspb.OpBlockChecksumProto{Header: operation(prefix, b, readerName).BaseHeader})
		if err == nil {
			c.datanodes.Release(conn)
			if r.ChecksumResponse != nil {
				return r.ChecksumResponse, nil
			}
			err = &transfer.Refusal{Message: "it sent no checksum"}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		faults = append(faults, fault{transfer.Address(node), err})
	}
	return nil, fmt.Errorf("block %d: %w", b.B.GetBlockId(), faults)
}

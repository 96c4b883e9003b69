package datanode

import (
	"context"
	"crypto/md5"
	"encoding/binary"
	"fmt"

	"github.com/howdah-project/howdah/daemons/datanode/internal/store"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// sendfileFrom is the size of read from which sendfile saves more than its
// extra system calls cost.
const sendfileFrom = 64 << 10

// read serves a range of a replica, in whole chunks. The client verifies them.
func (d *dataNode) read(ctx context.Context, r request, m *hdfspb.OpReadBlockProto) error {
	f, err := r.pool.Read(r.block, r.stamp)
	if err != nil {
		return d.doubt(ctx, r.pool, r.block, refuse(r.Conn, err))
	}
	size := uint64(f.Length())
	if m.GetOffset() > size || m.GetLen() > size-m.GetOffset() {
		f.Close()
		return refuse(r.Conn, fmt.Errorf("the replica has %d bytes, and %d were asked for from byte %d", size, m.GetLen(), m.GetOffset()))
	}
	err = sendRange(r.Conn, f, int64(m.GetOffset()), int64(m.GetOffset()+m.GetLen()))
	f.Close()
	if store.Damaged(err) {
		r.Close() // The client need not wait for the verdict.
		return d.doubt(ctx, r.pool, r.block, err)
	}
	if err == nil {
		r.Timeout = idleTimeout
		err = r.Read(new(hdfspb.ClientReadStatusProto))
	}
	if err != nil {
		return hangUp{err} // Readers leave when they have seen enough.
	}
	return nil
}

func sendRange(conn *transfer.Conn, f *store.Reader, offset, end int64) error {
	sum := f.Checksum()
	offset -= offset % sum.Chunk()
	end = min((end+sum.Chunk()-1)/sum.Chunk()*sum.Chunk(), f.Length())
	response := success()
	response.ReadOpChecksumInfo = &hdfspb.ReadOpChecksumInfoProto{Checksum: sum.Proto(), ChunkOffset: new(uint64(offset))}
	if err := conn.Write(response); err != nil {
		return err
	}
	send := copyPackets
	if conn.Bare() && end-offset >= sendfileFrom {
		send = splicePackets
	}
	packets, err := send(conn, f, offset, end)
	if err != nil {
		return err
	}
	last := transfer.NewPacket(sum, end, 0)
	last.Seqno, last.Last = packets, true
	return conn.SendPacket(last)
}

// copyPackets sends a range through memory, and returns how many packets it took.
func copyPackets(conn *transfer.Conn, f *store.Reader, offset, end int64) (seqno int64, err error) {
	for ; offset < end && err == nil; seqno++ {
		var p *transfer.Packet
		if p, err = f.Packet(offset, end); err == nil {
			p.Seqno, offset = seqno, p.End()
			err = conn.WritePacket(p)
			p.Release()
		}
	}
	return seqno, err
}

// splicePackets is copyPackets with the data left to the kernel.
func splicePackets(conn *transfer.Conn, f *store.Reader, offset, end int64) (seqno int64, err error) {
	data, err := f.Data(offset)
	buffer := make([]byte, f.Checksum().Size(int64(f.Span(offset, end))))
	for ; offset < end && err == nil; seqno++ {
		n := f.Span(offset, end)
		sums := buffer[:f.Checksum().Size(int64(n))]
		if err = f.ReadSums(sums, offset, n); err == nil {
			err = conn.SendFile(transfer.Header{Offset: offset, Seqno: seqno}, sums, data, n)
		}
		offset += int64(n)
	}
	return seqno, err
}

// checksum digests the CRCs of a replica, or of as much as the request names.
func (d *dataNode) checksum(ctx context.Context, r request, m *hdfspb.OpBlockChecksumProto) error {
	response := success()
	f, err := r.pool.Read(r.block, r.stamp)
	if err == nil {
		response.ChecksumResponse, err = digest(f, m.Header.Block.GetNumBytes(), m.BlockChecksumOptions.GetBlockChecksumType())
		f.Close()
	}
	if err != nil {
		return d.doubt(ctx, r.pool, r.block, refuse(r.Conn, err))
	}
	return r.Send(response)
}

func digest(f *store.Reader, prefix uint64, kind hdfspb.BlockChecksumTypeProto) (*hdfspb.OpBlockChecksumResponseProto, error) {
	if prefix > uint64(f.Length()) {
		return nil, fmt.Errorf("the replica has %d bytes, not %d", f.Length(), prefix)
	}
	sum, length := f.Checksum(), int64(prefix)
	hash, crc := md5.New(), uint32(0)
	add := func(sums []byte, n int64) {
		if kind == hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC {
			crc = sum.Join(crc, sums, n)
		} else {
			hash.Write(sums)
		}
	}
	whole := length - length%sum.Chunk()
	buffer := make([]byte, sum.Size(int64(f.Span(0, whole))))
	for offset := int64(0); offset < whole; {
		n := f.Span(offset, whole)
		sums := buffer[:sum.Size(int64(n))]
		if err := f.ReadSums(sums, offset, n); err != nil {
			return nil, err
		}
		add(sums, int64(n))
		offset += int64(n)
	}
	if whole < length {
		tail, err := f.TailAt(length)
		if err != nil {
			return nil, err
		}
		add(binary.BigEndian.AppendUint32(nil, tail), length-whole)
	}
	response := &hdfspb.OpBlockChecksumResponseProto{
		BytesPerCrc: new(uint32(sum.Chunk())), CrcPerBlock: new(uint64(sum.Size(f.Length()) / transfer.SumSize)), CrcType: new(sum.Kind()),
		BlockChecksum: hash.Sum(nil), BlockChecksumOptions: &hdfspb.BlockChecksumOptionsProto{BlockChecksumType: &kind},
	}
	if kind == hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC {
		response.BlockChecksum = binary.BigEndian.AppendUint32(nil, crc)
	}
	return response, nil
}

package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/howdah-project/howdah/internal/api/storagepb"
	"github.com/howdah-project/howdah/internal/hadoop/hdfspb"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// A CRC file begins as Hadoop's do: a version, the kind of CRC and the chunk size.
const (
	metaVersion = 1
	headerSize  = 7
)

var errDamaged = errors.New("the replica is damaged")

// Damaged reports whether an error speaks against a replica, and not, say, of
// too many open files. io.EOF is how a copy from a short file ends.
func Damaged(err error) bool {
	for _, sign := range [...]error{errDamaged, transfer.ErrChecksum, io.EOF, fs.ErrNotExist, syscall.EIO, syscall.EBADMSG} {
		if errors.Is(err, sign) {
			return true
		}
	}
	return false
}

// A Reader reads a replica as it was when it was opened.
type Reader struct {
	block uint64
	replica
	data, meta File
	sum        transfer.Checksum
}

// Read opens a replica that has at least the given stamp.
func (s *Store) Read(block, stamp uint64) (*Reader, error) {
	s.name(block).RLock()
	defer s.name(block).RUnlock()
	r := s.get(block)
	if !r.exists() || r.stamp < stamp {
		return nil, ErrNotFound
	}
	return s.openFiles(block, r, os.O_RDONLY)
}

func (s *Store) openFiles(block uint64, r replica, flag int) (*Reader, error) {
	v := s.volumes[r.volume]
	f, err := s.openPair(v.dataPath(block), v.metaPath(block, r), flag)
	if err != nil {
		return nil, err
	}
	f.block, f.replica = block, r
	if err = f.loadHeader(); err == nil && r.phase == finalized {
		err = f.loadTail()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// openPair opens, or creates, the CRC file first: alone it is harmless.
func (s *Store) openPair(dataPath, metaPath string, flag int) (*Reader, error) {
	meta, err := s.fs.Open(metaPath, flag)
	if err != nil {
		return nil, err
	}
	data, err := s.fs.Open(dataPath, flag)
	if err != nil {
		meta.Close()
		return nil, err
	}
	return &Reader{data: data, meta: meta}, nil
}

func (f *Reader) loadHeader() (err error) {
	var b [headerSize]byte
	if err := readFull(f.meta, b[:], 0); err != nil {
		return err
	}
	f.sum, err = transfer.NewChecksum(hdfspb.ChecksumTypeProto(b[2]), binary.BigEndian.Uint32(b[3:]))
	if err != nil || binary.BigEndian.Uint16(b[:]) != metaVersion {
		return fmt.Errorf("%w: its CRC file begins with %x", errDamaged, b)
	}
	return nil
}

// sumOffset returns where the CRC of the chunk that holds a byte is stored.
func (f *Reader) sumOffset(offset int64) int64 {
	return headerSize + offset/f.sum.Chunk()*transfer.SumSize
}

func (f *Reader) loadTail() error {
	if f.tail = 0; f.length%f.sum.Chunk() == 0 {
		return nil
	}
	var b [transfer.SumSize]byte
	err := readFull(f.meta, b[:], f.sumOffset(f.length))
	f.tail = binary.BigEndian.Uint32(b[:])
	return err
}

// Close closes the files.
func (f *Reader) Close() {
	f.data.Close()
	f.meta.Close()
}

// Row describes the replica.
func (f *Reader) Row() storagepb.Replica { return f.row(f.block) }

// Length returns how many bytes there are, acknowledged or not.
func (f *Reader) Length() int64 { return f.length }

// Checksum returns how the replica is checksummed.
func (f *Reader) Checksum() transfer.Checksum { return f.sum }

// Span returns the size of the first packet of the range [offset, end). Here
// and below, a range begins with a chunk, and ends with one or with the replica.
func (f *Reader) Span(offset, end int64) int {
	return int(min(end-offset, transfer.PacketSize-transfer.PacketSize%f.sum.Chunk()))
}

// ReadSums fills sums with the CRCs of the n bytes at offset.
func (f *Reader) ReadSums(sums []byte, offset int64, n int) error {
	if offset+int64(n) == f.length && f.length%f.sum.Chunk() != 0 {
		// A writer may have replaced the one in the file.
		last := len(sums) - transfer.SumSize
		binary.BigEndian.PutUint32(sums[last:], f.tail)
		sums = sums[:last]
	}
	return readFull(f.meta, sums, f.sumOffset(offset))
}

// Data returns the data file, from an offset on.
func (f *Reader) Data(offset int64) (io.Reader, error) {
	_, err := f.data.Seek(offset, io.SeekStart)
	return f.data, err
}

// Packet reads the first packet of a range. It does not verify it.
func (f *Reader) Packet(offset, end int64) (*transfer.Packet, error) {
	n := f.Span(offset, end)
	p := transfer.NewPacket(f.sum, offset, n)
	sums, data := p.Grow(f.sum, n)
	if err := errors.Join(f.ReadSums(sums, offset, n), readFull(f.data, data, offset)); err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}

// Each gives every packet of the replica, verified, to take, which owns it.
func (f *Reader) Each(take func(*transfer.Packet) error) error {
	for offset := int64(0); offset < f.length; {
		p, err := f.Packet(offset, f.length)
		if err != nil {
			return err
		}
		if err := f.sum.Verify(p.Sums(), p.Data, offset); err != nil {
			return err
		}
		offset = p.End()
		if err := take(p); err != nil {
			return err
		}
	}
	return nil
}

// TailAt returns the CRC that the last chunk would have if the replica were
// cut to a length. It is zero if that chunk would be full.
func (f *Reader) TailAt(length int64) (uint32, error) {
	used := length % f.sum.Chunk()
	if used == 0 {
		return 0, nil
	}
	if length == f.length {
		return f.tail, nil
	}
	start := length - used
	p, err := f.Packet(start, min(start+f.sum.Chunk(), f.length))
	if err != nil {
		return 0, err
	}
	defer p.Release()
	// A new CRC must not bless bytes that have rotted.
	return f.sum.Update(0, p.Data[:used]), f.sum.Verify(p.Sums(), p.Data, start)
}

// Verify reads a whole replica, marks it corrupt if it is, and reports it if it
// is corrupt or gone. It returns an error only if it could not tell.
func (s *Store) Verify(ctx context.Context, block uint64) error {
	before := s.get(block)
	f, err := s.Read(block, 0)
	if err == nil {
		defer f.Close()
		err = f.Each(func(p *transfer.Packet) error {
			p.Release()
			return ctx.Err()
		})
	}
	if !Damaged(err) && !errors.Is(err, ErrNotFound) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replicas[block] != before || s.claims[block] != nil {
		return errors.New("the replica was changing while it was verified")
	}
	if before.exists() {
		s.log.Warn("a replica is corrupt", "path", s.volumes[before.volume].dataPath(block), "reason", err)
		before.corrupt = true
		s.setLocked(block, before)
	}
	s.reportLocked(block)
	return nil
}

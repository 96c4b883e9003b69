package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// writeBackEvery is how much is written between two starts of write-back, so
// that little is left for the sync at the end. The reserve is checked as often.
const writeBackEvery = 4 << 20

// ErrNoSpace means that a write would eat into the disk's reserve.
var ErrNoSpace = errors.New("no space is left for blocks")

// A Writer adds to one replica. It is for one goroutine.
type Writer struct {
	*Reader
	store *Store
	// claim is nil for a copy until that is installed.
	claim *claim
	// incoming is the path of a copy's data file, and empty for any other replica.
	incoming string
	closed   bool

	// The first synced bytes may have been promised to be durable. dirty is
	// whether the files have changed since, and named whether their folder is synced.
	synced       int64
	dirty, named bool
	writtenBack  int64
	sums         []byte
}

// publish makes the writer's view of the replica everyone's.
func (w *Writer) publish(report bool) {
	if w.claim == nil {
		return
	}
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	r := w.replica
	r.visible = min(max(r.visible, s.replicas[w.block].visible), r.length)
	s.setLocked(w.block, r)
	if report {
		s.reportLocked(w.block)
	}
}

// Acknowledge lets new readers see the first bytes of a replica, which every
// node of the pipeline has. stamp is the one that they were written under.
func (s *Store) Acknowledge(block, stamp uint64, length int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.replicas[block]; r.phase == writing && r.stamp == stamp && r.visible < length {
		r.visible = min(length, r.length)
		s.replicas[block] = r
	}
}

// Write verifies a packet, whose CRCs are of the given kind, and stores the
// part that is new. Clients send some bytes twice: a partly filled chunk after
// a flush, and all that was not acknowledged after a failure.
func (w *Writer) Write(p *transfer.Packet, sum transfer.Checksum) error {
	if p.Offset > w.length {
		return fmt.Errorf("a packet begins at byte %d, and the replica has only %d", p.Offset, w.length)
	}
	if err := sum.Verify(p.Sums(), p.Data, p.Offset); err != nil || p.End() <= w.length {
		return err
	}
	if p.End()-w.writtenBack > writeBackEvery {
		if w.store.volumes[w.volume].room() < writeBackEvery {
			return ErrNoSpace
		}
		w.data.WriteBack()
		w.writtenBack = w.length
	}
	data := p.Data[w.length-p.Offset:]
	w.dirty = true
	if _, err := w.data.WriteAt(data, w.length); err != nil {
		return err
	}
	if chunk := w.sum.Chunk(); w.synced%chunk != 0 && w.synced/chunk == w.length/chunk {
		// The CRC that is about to be replaced is all that vouches for synced bytes.
		if err := w.check(w.data.Sync()); err != nil {
			return err
		}
	}
	sums := w.sumsOf(p, sum)
	if _, err := w.meta.WriteAt(sums, w.sumOffset(w.length)); err != nil {
		return err
	}
	w.length, w.tail = p.End(), binary.BigEndian.Uint32(sums[len(sums)-transfer.SumSize:])
	w.publish(false)
	return nil
}

// sumsOf returns the CRCs of the chunks that a packet adds to.
func (w *Writer) sumsOf(p *transfer.Packet, sum transfer.Checksum) []byte {
	chunk := w.sum.Chunk()
	w.sums = w.sums[:0]
	data := p.Data[w.length-p.Offset:]
	if used := w.length % chunk; used != 0 {
		// Going on from the stored CRC keeps any rot in the old bytes detectable.
		n := min(int(chunk-used), len(data))
		w.sums, data = binary.BigEndian.AppendUint32(w.sums, w.sum.Update(w.tail, data[:n])), data[n:]
	}
	if sum == w.sum && p.Offset%chunk == 0 {
		w.sums = append(w.sums, p.Sums()[sum.Size(int64(len(p.Data)-len(data))):]...)
	} else {
		w.sums = w.sum.Append(w.sums, data)
	}
	return w.sums
}

// check condemns the replica if a sync failed: the kernel may have dropped the
// pages, and a second sync would succeed without them.
func (w *Writer) check(err error) error {
	if err != nil {
		w.corrupt = true
		w.publish(true)
	}
	return err
}

func (w *Writer) syncFiles() error {
	if !w.dirty {
		return nil
	}
	// With both under way, one commit of the file system's journal serves both.
	w.meta.WriteBack()
	if err := w.check(errors.Join(w.data.Sync(), w.meta.Sync())); err != nil {
		return err
	}
	w.synced, w.dirty = w.length, false
	return nil
}

func (w *Writer) syncFolder() error {
	err := w.store.fs.SyncDir(w.store.volumes[w.volume].folder(w.block))
	w.named = err == nil
	return err
}

// Sync makes all that was written durable.
func (w *Writer) Sync() error {
	if err := w.syncFiles(); err != nil || w.named || w.incoming != "" {
		return err
	}
	return w.syncFolder()
}

// become durably gives the replica another stamp or phase.
func (w *Writer) become(stamp uint64, phase phase) error {
	s, next := w.store, w.replica
	next.stamp, next.phase = stamp, phase
	v := s.volumes[w.volume]
	s.name(w.block).Lock()
	defer s.name(w.block).Unlock()
	if from, to := v.metaPath(w.block, w.replica), v.metaPath(w.block, next); from != to {
		if err := s.fs.Rename(from, to); err != nil {
			return err
		}
	}
	w.replica = next
	if err := w.check(w.syncFolder()); err != nil {
		return err
	}
	w.publish(phase == finalized)
	return nil
}

// cut drops all beyond a length from an unfinished replica, including what a
// crash or a failed write left beyond its end.
func (w *Writer) cut(length int64) error {
	tail, err := w.TailAt(length)
	if err != nil {
		if Damaged(err) {
			return w.check(err)
		}
		return err
	}
	w.length, w.tail, w.synced, w.dirty = length, tail, length, true
	w.publish(false)
	// The data is synced before a CRC that covers it, and cut after it.
	if length%w.sum.Chunk() != 0 {
		if err = w.data.Sync(); err == nil {
			_, err = w.meta.WriteAt(binary.BigEndian.AppendUint32(nil, tail), w.sumOffset(length))
		}
	}
	if err == nil {
		err = w.meta.Truncate(headerSize + w.sum.Size(length))
	}
	if err == nil {
		err = w.meta.Sync()
	}
	if err == nil {
		err = w.data.Truncate(length)
	}
	return w.check(err)
}

// Finish ends a write whose last packet has come, and closes the writer. If it
// returns nil the replica is durable, and is in the feeds.
func (w *Writer) Finish() error {
	defer w.Close()
	if err := w.syncFiles(); err != nil {
		return err
	}
	if w.incoming != "" {
		return w.install()
	}
	return w.become(w.stamp, finalized)
}

// Close ends a write. An unfinished replica stays for recovery, and an
// unfinished copy goes. It may be called again.
func (w *Writer) Close() {
	if w.closed {
		return
	}
	w.closed = true
	w.Reader.Close()
	if w.incoming != "" {
		w.store.unlink(w.incoming)
		w.store.unlink(w.incoming + finalizedSuffix)
	} else if w.phase != finalized {
		w.publish(true)
	}
	if w.claim != nil {
		w.store.release(w.claim)
	}
}

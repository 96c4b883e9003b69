package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// ample is the room at which a disk takes its turn with the others.
const ample = 1 << 30

// chooseVolume takes the disks in turn, and the emptiest when all are nearly full.
func (s *Store) chooseVolume(turn uint64) (uint16, error) {
	var best, most uint64
	for i := range uint64(len(s.volumes)) {
		index := (turn + i) % uint64(len(s.volumes))
		if room := s.volumes[index].room(); room > most {
			best, most = index, room
		}
		if most >= ample {
			break
		}
	}
	if most == 0 {
		return 0, ErrNoSpace
	}
	return uint16(best), nil
}

// thawedLocked refuses a write under a stamp that a recovery has overtaken.
func (s *Store) thawedLocked(block, stamp uint64) error {
	if recovery := s.frozen[block]; stamp < recovery {
		return fmt.Errorf("the block is being recovered under stamp %d, so stamp %d may not write", recovery, stamp)
	}
	return nil
}

// Create starts a new replica. stop is called, from any goroutine, when
// another needs the replica; it must lead to [Writer.Close].
func (s *Store) Create(block, stamp uint64, sum transfer.Checksum, stop func()) (*Writer, error) {
	c, _, err := s.acquire(block, stop, func(r replica) error {
		if r.exists() {
			return ErrExists
		}
		return s.thawedLocked(block, stamp)
	})
	if err != nil {
		return nil, err
	}
	w, err := s.start(block, replica{stamp: stamp, phase: writing}, sum, false)
	if err != nil {
		s.release(c)
		return nil, err
	}
	w.claim = c
	w.publish(false)
	return w, nil
}

// Receive starts a copy of a replica, finalized or not. No one sees it before
// it is finished; then it replaces a stale, unfinished or corrupt replica.
func (s *Store) Receive(block, stamp uint64, sum transfer.Checksum, final bool) (*Writer, error) {
	r := replica{stamp: stamp, phase: writing}
	if final {
		r.phase = finalized
	}
	if err := replaceable(s.get(block), stamp); err != nil {
		return nil, err
	}
	return s.start(block, r, sum, true)
}

func replaceable(old replica, stamp uint64) error {
	if old.stamp > stamp || old.stamp == stamp && old.phase == finalized && !old.corrupt {
		return fmt.Errorf("%w with stamp %d", ErrExists, old.stamp)
	}
	return nil
}

func (s *Store) start(block uint64, r replica, sum transfer.Checksum, isCopy bool) (w *Writer, err error) {
	turn := s.turn.Add(1)
	if r.volume, err = s.chooseVolume(turn); err != nil {
		return nil, err
	}
	v := s.volumes[r.volume]
	if err := v.makeFolder(s.fs, block); err != nil {
		return nil, err
	}
	w = &Writer{store: s, dirty: true}
	dataPath, metaPath := v.dataPath(block), v.metaPath(block, r)
	if isCopy {
		w.incoming = filepath.Join(v.dir, incomingName, strconv.FormatUint(turn, 10))
		dataPath, metaPath = w.incoming, w.incoming+finalizedSuffix
	}
	if w.Reader, err = s.openPair(dataPath, metaPath, os.O_RDWR|os.O_CREATE|os.O_EXCL); err != nil {
		s.unlink(metaPath)
		return nil, err
	}
	w.block, w.replica, w.sum = block, r, sum
	header := binary.BigEndian.AppendUint32([]byte{0, metaVersion, byte(sum.Kind())}, uint32(sum.Chunk()))
	if _, err := w.meta.WriteAt(header, 0); err != nil {
		w.Reader.Close()
		s.unlink(dataPath)
		s.unlink(metaPath)
		return nil, err
	}
	return w, nil
}

// install moves a synced copy into its place.
func (w *Writer) install() error {
	s, v := w.store, w.store.volumes[w.volume]
	c, old, err := s.acquire(w.block, nil, func(old replica) error {
		return errors.Join(replaceable(old, w.stamp), s.thawedLocked(w.block, w.stamp))
	})
	if err != nil {
		return err
	}
	w.claim = c
	if old.exists() {
		s.forget(w.block)
		s.removeFiles(w.block, old)
		// Otherwise a crash could pair the old CRCs with the new data.
		if err := s.fs.SyncDir(s.volumes[old.volume].folder(w.block)); err != nil {
			return err
		}
	}
	s.name(w.block).Lock()
	defer s.name(w.block).Unlock()
	if err = s.fs.Rename(w.incoming+finalizedSuffix, v.metaPath(w.block, w.replica)); err == nil {
		err = s.fs.Rename(w.incoming, v.dataPath(w.block))
	}
	if err == nil {
		err = w.syncFolder()
	}
	if err != nil {
		s.removeFiles(w.block, w.replica)
		return err
	}
	w.incoming, w.visible = "", w.length
	w.publish(true)
	return nil
}

// A Resumption is what a writer knows of a replica that it wants to go on with.
type Resumption struct {
	// The replica has a stamp from Stamp to NewStamp, and gets NewStamp.
	Stamp, NewStamp uint64
	// It holds from Acknowledged to Sent bytes.
	Acknowledged, Sent int64
}

// Resume opens a replica for an append or after a pipeline's failure, and stops
// its earlier writer. stop is as for [Store.Create].
func (s *Store) Resume(block uint64, at Resumption, stop func()) (*Writer, error) {
	w, err := s.reopen(block, stop, func(r replica) error {
		switch {
		case !r.exists() || r.stamp < at.Stamp:
			return ErrNotFound
		// Some clients append under the stamp that the block has.
		case r.stamp > at.NewStamp || r.stamp == at.NewStamp && r.phase != finalized:
			return fmt.Errorf("the replica has stamp %d, so stamp %d may not write", r.stamp, at.NewStamp)
		case r.length < at.Acknowledged || r.length > at.Sent:
			return fmt.Errorf("the replica has %d bytes, not %d to %d", r.length, at.Acknowledged, at.Sent)
		}
		return s.thawedLocked(block, at.NewStamp)
	})
	if err != nil {
		return nil, err
	}
	if w.visible = at.Acknowledged; w.phase != finalized {
		err = w.cut(w.length)
	}
	if err == nil {
		err = w.become(at.NewStamp, writing)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (s *Store) reopen(block uint64, stop func(), allow func(replica) error) (*Writer, error) {
	c, r, err := s.acquire(block, stop, func(r replica) error {
		if r.corrupt {
			return errDamaged
		}
		return allow(r)
	})
	if err != nil {
		return nil, err
	}
	f, err := s.openFiles(block, r, os.O_RDWR)
	if err != nil {
		s.release(c)
		return nil, err
	}
	return &Writer{Reader: f, store: s, claim: c, synced: r.length, writtenBack: r.length}, nil
}

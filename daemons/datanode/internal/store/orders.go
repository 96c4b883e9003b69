package store

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/howdah-project/howdah/internal/api/storagepb"
)

// Freeze stops a replica's writer for a recovery, and keeps out any under a
// lower stamp. It returns the replica as it then is.
func (s *Store) Freeze(block, stamp uint64) (storagepb.Replica, error) {
	c, r, err := s.acquire(block, nil, func(r replica) error {
		if newest := max(r.stamp, s.frozen[block]); newest > stamp {
			return fmt.Errorf("the replica has reached stamp %d, which is beyond %d", newest, stamp)
		}
		s.frozen[block] = stamp
		return nil
	})
	if err == nil {
		s.release(c)
	}
	return r.row(block), err
}

// Seal cuts a replica that is frozen with the stamp, and finalizes it under that.
func (s *Store) Seal(block, stamp uint64, length int64) error {
	w, err := s.reopen(block, nil, func(r replica) error {
		switch {
		case !r.exists():
			return ErrNotFound
		case s.frozen[block] != stamp || r.stamp > stamp:
			return fmt.Errorf("the replica is not frozen with stamp %d", stamp)
		case length < 0 || length > r.length:
			return fmt.Errorf("the replica has %d bytes, not %d", r.length, length)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer w.Close()
	if w.phase == finalized && length < w.length {
		// While it is being cut, its name must not vouch for it.
		err = w.become(w.stamp, writing)
	}
	if err == nil && w.phase != finalized {
		err = w.cut(length)
	}
	if err == nil {
		err = w.syncFiles()
	}
	if err == nil {
		err = w.become(stamp, finalized)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frozen[block] == stamp {
		delete(s.frozen, block) // The replica's own stamp keeps old writers out now.
	}
	return nil
}

var errKept = errors.New("the replica is not the one to remove")

// Delete removes the replicas that are exactly as the rows say, and reports
// what it has of every row's block.
func (s *Store) Delete(rows iter.Seq[storagepb.Replica]) {
	var doomed removal
	for row := range rows {
		doomed.add(s, row.Block, func(r replica) error {
			if !r.exists() || r.row(row.Block) != row {
				s.reportLocked(row.Block)
				return errKept
			}
			return nil
		})
	}
	s.removals.Go(func() { doomed.finish(s) })
}

// Purge removes the replicas of blocks that no longer exist.
func (s *Store) Purge(blocks []uint64) {
	var doomed removal
	for _, block := range blocks {
		doomed.add(s, block, func(r replica) error {
			if delete(s.frozen, block); !r.exists() {
				return errKept
			}
			return nil
		})
	}
	s.removals.Go(func() { doomed.finish(s) })
}

// A removal is replicas that are forgotten, and whose files have yet to go.
// Their claims keep new replicas of the same blocks from using the names.
type removal []struct {
	claim *claim
	replica
}

func (d *removal) add(s *Store, block uint64, allow func(replica) error) {
	if c, r, err := s.acquire(block, nil, allow); err == nil {
		s.forget(block)
		*d = append(*d, removal{{c, r}}...)
	}
}

// finish syncs nothing: a replica that a crash brings back is reported, and removed again.
func (d removal) finish(s *Store) {
	for _, r := range d {
		s.removeFiles(r.claim.block, r.replica)
		s.release(r.claim)
	}
}

func (s *Store) forget(block uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setLocked(block, replica{})
	s.reportLocked(block)
}

func (s *Store) removeFiles(block uint64, r replica) {
	v := s.volumes[r.volume]
	s.unlink(v.dataPath(block))
	s.unlink(v.metaPath(block, r))
}

func (s *Store) unlink(path string) {
	if err := s.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Error("cannot remove a replica's file", "error", err)
	}
}

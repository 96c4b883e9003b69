package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/howdah-project/howdah/internal/disk"
	"github.com/howdah-project/howdah/internal/hadoop/transfer"
)

// scansPerDisk is how many folders of one disk are read at a time.
const scansPerDisk = 4

// Open finds the replicas of a block pool. It reads the content of those that
// are unfinished, and only the names and sizes of the rest.
func (d *Disks) Open(pool string, fsys FS, log *slog.Logger) (*Store, error) {
	if !filepath.IsLocal(pool) || strings.Contains(pool, "/") || pool == "." {
		return nil, fmt.Errorf("the block pool %q cannot name a folder", pool)
	}
	s := &Store{fs: fsys, log: log, replicas: map[uint64]replica{}, claims: map[uint64]*claim{}, frozen: map[uint64]uint64{}}
	for _, dir := range d.dirs {
		s.volumes = append(s.volumes, &volume{dir: filepath.Join(dir, d.owner.Cluster, pool), small: d.small})
	}
	var scans errgroup.Group
	for i := range s.volumes {
		scans.Go(func() error { return s.scanVolume(uint16(i)) })
	}
	if err := scans.Wait(); err != nil {
		return nil, fmt.Errorf("find the replicas of block pool %s: %w", pool, err)
	}
	return s, nil
}

func (s *Store) scanVolume(index uint16) error {
	v := s.volumes[index]
	incoming := filepath.Join(v.dir, incomingName)
	if err := errors.Join(os.RemoveAll(incoming), disk.MkdirAll(incoming, 0o700)); err != nil {
		return err
	}
	term, err := v.readTerm()
	if err != nil {
		return err
	}
	if v.scanned, err = os.Stat(v.dir); err != nil {
		return err
	}
	s.fence.Lock()
	s.term.Store(max(term, s.Term()))
	s.fence.Unlock()

	entries, err := os.ReadDir(v.dir)
	if err != nil {
		return err
	}
	var scans errgroup.Group
	scans.SetLimit(scansPerDisk)
	for _, e := range entries {
		if e.IsDir() {
			scans.Go(func() error { return s.scanFolder(index, filepath.Join(v.dir, e.Name())) })
		}
	}
	return scans.Wait()
}

func (s *Store) scanFolder(index uint16, folder string) error {
	v := s.volumes[index]
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	sizes, metas := map[uint64]int64{}, map[uint64][]replica{}
	for _, e := range entries {
		block, r, ok := v.parseName(folder, e.Name())
		switch {
		case !ok:
			s.log.Warn("ignoring a file that is not a replica's", "path", filepath.Join(folder, e.Name()))
		case r != nil:
			r.volume = index
			metas[block] = append(metas[block], *r)
		default:
			info, err := e.Info()
			if err != nil {
				return err
			}
			sizes[block] = info.Size()
		}
	}
	for block, size := range sizes {
		// Data without CRCs cannot be served, but may be all that is left of a
		// block. The NameNode knows, and has it removed if it is not.
		r := replica{volume: index, phase: finalized, corrupt: true}
		if found := metas[block]; len(found) > 0 {
			slices.SortFunc(found, newestFirst)
			r, metas[block] = found[0], found[1:]
		}
		if r.length = size; r.phase == interrupted {
			if r, err = s.salvage(block, r); err != nil {
				return err
			}
		}
		s.adopt(block, r)
	}
	// These are left by a crash in the midst of making or removing a replica.
	for block, orphans := range metas {
		for _, r := range orphans {
			s.unlink(v.metaPath(block, r))
		}
	}
	return nil
}

// newestFirst orders two replicas of one block, the better first.
func newestFirst(a, b replica) int {
	return cmp.Or(cmp.Compare(b.stamp, a.stamp), cmp.Compare(a.phase, b.phase), cmp.Compare(b.length, a.length))
}

// adopt records a replica that was found. A crash can bring back a removed one
// on another disk, which goes again if it is plainly the older.
func (s *Store) adopt(block uint64, r replica) {
	if !r.exists() {
		return
	}
	s.mu.Lock()
	other := s.replicas[block]
	if other.exists() && newestFirst(other, r) <= 0 {
		r, other = other, r
	}
	s.setLocked(block, r)
	s.mu.Unlock()
	switch {
	case !other.exists():
	case other.stamp < r.stamp && !r.corrupt:
		s.removeFiles(block, other)
	default:
		s.log.Warn("ignoring a second replica of a block", "path", s.volumes[other.volume].dataPath(block))
	}
}

// salvage finds how much of an unfinished replica its CRCs vouch for. r has
// the length of the data file.
func (s *Store) salvage(block uint64, r replica) (replica, error) {
	info, err := os.Stat(s.volumes[r.volume].metaPath(block, r))
	if err != nil {
		return r, err
	}
	if info.Size() < headerSize {
		s.removeFiles(block, r) // It was never synced, and nothing can be vouched for.
		return replica{}, nil
	}
	f, err := s.openFiles(block, r, os.O_RDONLY)
	if err == nil {
		defer f.Close()
		f.length = min(r.length, (info.Size()-headerSize)/transfer.SumSize*f.sum.Chunk())
		r.length, r.tail, err = f.vouched()
	}
	if Damaged(err) {
		r.corrupt, err = true, nil
	}
	return r, err
}

// vouched returns the length of the data that matches the CRCs, and the CRC of
// its last chunk if that is partly filled.
func (f *Reader) vouched() (int64, uint32, error) {
	if err := f.loadTail(); err != nil {
		return 0, 0, err
	}
	for offset := int64(0); offset < f.length; {
		p, err := f.Packet(offset, f.length)
		if err != nil {
			return 0, 0, err
		}
		good := f.sum.Matching(p.Sums(), p.Data)
		if good == len(p.Data) {
			offset = p.End()
			p.Release()
			continue
		}
		// The data of this chunk may have grown since its CRC was written.
		want := binary.BigEndian.Uint32(p.Sums()[f.sum.Size(int64(good)):])
		chunk := p.Data[good:min(good+int(f.sum.Chunk()), len(p.Data))]
		for len(chunk) > 0 && f.sum.Update(0, chunk) != want {
			chunk = chunk[:len(chunk)-1]
		}
		return offset + int64(good+len(chunk)), f.sum.Update(0, chunk), nil
	}
	return f.length, f.tail, nil
}

// readFull reads all of b. A file that ends too early is damaged.
func readFull(f File, b []byte, offset int64) error {
	_, err := f.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: a file ends before byte %d", errDamaged, offset+int64(len(b)))
	}
	return err
}

package sorter

import (
	"bytes"
	"hash/maphash"
)

// Combine folds a value into the earlier values of its key. It may change acc
// in place and return it.
type Combine func(key, acc, value []byte) []byte

const (
	firstSlots = 1 << 10
	// batchSize is how many records wait to be looked up together. A lookup
	// misses the processor's cache twice; in a batch those misses overlap.
	batchSize = 64
	// Larger records skip the batch.
	batchRecord = 256
)

// table finds the arena's record for a key, by open addressing. A slot holds 32
// bits of the key's hash and the record's offset plus one.
type table struct {
	seed  maphash.Seed
	slots []uint64

	waiting int
	batch   [batchSize]waiter
	data    [batchSize * batchRecord]byte
	used    int
	warmed  uint64 // keeps the compiler from dropping the loads that warm the cache
}

type waiter struct {
	hash            uint32
	key, value, end uint16 // in data
}

func (s *Sorter) combine(key, value []byte) {
	t := s.table
	hash := uint32(maphash.Bytes(t.seed, key))
	if len(key)+len(value) > batchRecord {
		s.drainBatch()
		s.upsert(hash, key, value)
		return
	}
	mid := t.used + copy(t.data[t.used:], key)
	end := mid + copy(t.data[mid:], value)
	t.batch[t.waiting] = waiter{hash, uint16(t.used), uint16(mid), uint16(end)}
	t.used = end
	if t.waiting++; t.waiting == batchSize {
		s.drainBatch()
	}
}

func (s *Sorter) drainBatch() {
	t := s.table
	batch, slots, arena := t.batch[:t.waiting], t.slots, s.arena[:cap(s.arena)]
	var found [batchSize]uint32
	for i, w := range batch {
		found[i] = uint32(slots[int(w.hash)&(len(slots)-1)])
	}
	var sum uint64
	for _, offset := range found[:len(batch)] {
		sum += uint64(arena[offset])
	}
	t.warmed = sum
	for _, w := range batch {
		s.upsert(w.hash, t.data[w.key:w.value:w.value], t.data[w.value:w.end:w.end])
	}
	t.waiting, t.used = 0, 0
}

func (s *Sorter) upsert(hash uint32, key, value []byte) {
	t := s.table
	mask := len(t.slots) - 1
	i := int(hash) & mask
	for ; t.slots[i] != 0; i = (i + 1) & mask {
		if uint32(t.slots[i]>>32) != hash {
			continue
		}
		p := s.arena[uint32(t.slots[i])-1:]
		k, v, end := bounds(p)
		if !bytes.Equal(p[k:v], key) {
			continue
		}
		acc := p[v:end:end]
		sum := s.job.Combine(key, acc, value)
		switch {
		case len(sum) == len(acc):
			if len(sum) > 0 && &sum[0] != &acc[0] {
				copy(acc, sum)
			}
		case s.fits(key, sum):
			t.slots[i] = slot(hash, s.store(key, sum))
		default:
			// The old record may have been changed in place, so it must not be spilled.
			t.slots[i] |= 1<<32 - 1
			sum = bytes.Clone(sum)
			s.spill()
			s.upsert(hash, key, sum)
		}
		return
	}
	if !s.fits(key, value) || s.count == len(s.refs) {
		if s.makeRoom(key, value) {
			s.upsert(hash, key, value)
		}
		return
	}
	t.slots[i] = slot(hash, s.store(key, value))
	if s.count++; 2*s.count > len(t.slots) {
		t.grow()
	}
}

func slot(hash, offset uint32) uint64 { return uint64(hash)<<32 | uint64(offset+1) }

func (t *table) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
	mask := len(t.slots) - 1
	for _, s := range old {
		if s != 0 {
			i := int(s>>32) & mask
			for t.slots[i] != 0 {
				i = (i + 1) & mask
			}
			t.slots[i] = s
		}
	}
}

// drain moves the table's records to refs, and returns how many there are.
func (t *table) drain(refs []ref) (n int) {
	for _, s := range t.slots {
		if s != 0 && uint32(s) != 1<<32-1 {
			refs[n].offset = uint32(s) - 1
			n++
		}
	}
	clear(t.slots)
	return n
}

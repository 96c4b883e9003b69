package sorter

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// Combine folds a value into the earlier values of its key. It may change acc
// in place and return it.
type Combine func(key, acc, value []byte) []byte

// maxGrown is the size at which a value that grows takes no more. Each step
// copies it, so a hot key would otherwise cost quadratic time, and end too large.
const maxGrown = 4 << 10

// growth is whether a combiner has made a value grow past maxGrown.
type growth bool

func (g *growth) note(before, after int) { *g = *g || after > max(before, maxGrown) }

// allows reports whether value is to be folded into acc, rather than begin another record.
func (g growth) allows(key, acc, value []byte) bool {
	return (!bool(g) || len(acc) <= maxGrown) && len(key)+len(acc)+len(value) <= MaxRecord
}

const (
	firstSlots = 1 << 10
	// batchSize is how many records wait to be looked up together. A lookup
	// misses the processor's cache twice; in a batch those misses overlap.
	batchSize = 64
	// Keys and values up to this length are handled as two machine words.
	short = 16
)

// table finds the arena's record for a key, by open addressing. A slot holds 32
// bits of the key's hash and the record's offset plus one.
type table struct {
	seed  maphash.Seed
	salt  [2]uint64
	slots []uint64

	growth growth
	// closed counts the records that gave their slot to a later one of their key.
	// They are the first of the Sorter's refs, in order.
	closed int

	waiting int
	batch   [batchSize]waiter
	warmed  byte // keeps the compiler from dropping the loads that warm the cache
}

// waiter is a short record. Its key is padded with zeros.
type waiter struct {
	key, value       [short]byte
	hash             uint32
	keyLen, valueLen uint8
}

func newTable() *table {
	return &table{seed: maphash.MakeSeed(), salt: [2]uint64{rand.Uint64(), rand.Uint64()}, slots: make([]uint64, firstSlots)}
}

// words returns the first n bytes of p, padded with zeros.
func words(p *[short]byte, n uint8) (low, high uint64) {
	width := 8 * uint(n)
	return binary.LittleEndian.Uint64(p[:]) & (1<<width - 1), binary.LittleEndian.Uint64(p[8:]) & (1<<(max(width, 64)-64) - 1)
}

func (s *Sorter) combine(key, value []byte) {
	t := s.table
	if len(key) > short {
		s.upsert(uint32(maphash.Bytes(t.seed, key)), key, value)
		return
	}
	w := &t.batch[t.waiting%batchSize]
	w.keyLen = uint8(len(key))
	padded := &w.key
	if cap(key) >= short {
		padded = (*[short]byte)(key[:short])
	} else {
		copy(w.key[:], key)
	}
	low, high := words(padded, w.keyLen)
	binary.LittleEndian.PutUint64(w.key[:], low)
	binary.LittleEndian.PutUint64(w.key[8:], high)
	a, b := bits.Mul64(low^t.salt[0], high^t.salt[1])
	w.hash = uint32((a ^ b + uint64(len(key))) * 0x9e3779b97f4a7c15 >> 32)

	switch w.valueLen = uint8(len(value)); {
	case len(value) == 8: // a number, most likely
		*(*[8]byte)(w.value[:]) = [8]byte(value)
	case len(value) <= short:
		copy(w.value[:], value)
	default:
		s.drainBatch() // It may hold earlier values of the key.
		s.upsert(w.hash, key, value)
		return
	}
	if t.waiting++; t.waiting == batchSize {
		s.drainBatch()
	}
}

func (s *Sorter) drainBatch() {
	t := s.table
	batch, arena := t.batch[:t.waiting], s.arena[:cap(s.arena)]
	var found [batchSize]uint32
	for i := range batch {
		found[i] = uint32(t.slots[int(batch[i].hash)&(len(t.slots)-1)])
	}
	var sum byte
	for _, offset := range found[:len(batch)] {
		sum += arena[offset]
	}
	t.warmed, t.waiting = sum, 0

	for i := range batch {
		w := &batch[i]
		key, value := w.key[:w.keyLen:w.keyLen], w.value[:w.valueLen:w.valueLen]
		// Nearly always the first slot with the hash has the key, and a short value.
		mask := len(t.slots) - 1
		at := int(w.hash) & mask
		for t.slots[at] != 0 && uint32(t.slots[at]>>32) != w.hash {
			at = (at + 1) & mask
		}
		if offset := uint32(t.slots[at]); offset != 0 {
			if p := arena[offset-1:]; len(p) >= 2+short && p[0] == w.keyLen && p[1] < 0x80 {
				low, high := words((*[short]byte)(p[2:]), w.keyLen)
				if low == binary.LittleEndian.Uint64(w.key[:]) && high == binary.LittleEndian.Uint64(w.key[8:]) {
					acc := p[2+int(w.keyLen):][:p[1]:p[1]]
					if sum := s.job.Combine(key, acc, value); !same(sum, acc) {
						s.replace(at, key, acc, sum)
					}
					continue
				}
			}
		}
		s.upsert(w.hash, key, value)
	}
}

func same(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// replace gives the record in a slot, whose value is acc, a new value.
func (s *Sorter) replace(at int, key, acc, value []byte) {
	t := s.table
	hash := uint32(t.slots[at] >> 32)
	t.growth.note(len(acc), len(value))
	switch {
	case len(value) == len(acc):
		copy(acc, value)
	case s.fits(key, value):
		t.slots[at] = slot(hash, s.store(key, value))
	default:
		// The old record may have been changed in place, so it must not be spilled.
		t.slots[at] = 0
		value = bytes.Clone(value)
		s.spill()
		s.upsert(hash, key, value)
	}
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
		if !t.growth.allows(key, acc, value) {
			break
		}
		s.replace(i, key, acc, s.job.Combine(key, acc, value))
		return
	}
	if !s.fits(key, value) || s.count == len(s.refs) {
		if s.makeRoom(key, value) {
			s.upsert(hash, key, value)
		}
		return
	}
	if t.slots[i] != 0 {
		s.refs[t.closed].offset = uint32(t.slots[i]) - 1
		t.closed++
	}
	t.slots[i] = slot(hash, s.store(key, value))
	if s.count++; 2*s.count > len(t.slots) {
		t.grow()
	}
}

func slot(hash, offset uint32) uint64 { return uint64(hash)<<32 | uint64(offset+1) }

func (t *table) grow() {
	old := t.slots
	t.slots = large[uint64](2 * len(old))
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
	n, t.closed = t.closed, 0
	for _, s := range t.slots {
		if s != 0 {
			refs[n].offset = uint32(s) - 1
			n++
		}
	}
	clear(t.slots)
	return n
}

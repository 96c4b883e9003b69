package sorter

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// ref stands for a record while it is sorted, so that most comparisons never
// touch the record itself.
type ref struct {
	prefix    uint64
	offset    uint32 // in the arena
	partition uint32
}

const (
	prefixBytes = 7
	longKey     = prefixBytes + 1
	// Fewer refs than this are sorted by comparison.
	fewRefs = 48
	// Keys that agree for longer than this are compared whole.
	maxDepth = 20 * prefixBytes
)

// prefix packs a key's first 7 bytes and then its length, up to 8. Prefixes
// order as their keys do, and equal ones mean equal keys unless the keys are long.
func prefix(key []byte) uint64 {
	if len(key) >= longKey {
		return binary.BigEndian.Uint64(key)&^0xff | longKey
	}
	p := uint64(len(key))
	for i, c := range key {
		p |= uint64(c) << (56 - 8*i)
	}
	return p
}

func isLong(prefix uint64) bool { return prefix&0xff == longKey }

func keyAt(arena []byte, offset uint32) []byte {
	p := arena[offset:]
	key, value, _ := bounds(p)
	return p[key:value:value]
}

// sortRefs sorts refs whose keys agree on the first depth bytes, and whose
// prefixes are of what follows. spare is as long as refs.
func sortRefs(arena []byte, refs, spare []ref, depth int) {
	sortByPrefix(refs, spare)
	for i := 0; i < len(refs); {
		j := i + 1
		for j < len(refs) && refs[j].prefix == refs[i].prefix {
			j++
		}
		if j-i > 1 && isLong(refs[i].prefix) {
			breakTies(arena, refs[i:j], spare[i:j], depth+prefixBytes)
		}
		i = j
	}
}

func breakTies(arena []byte, refs, spare []ref, depth int) {
	if depth > maxDepth {
		slices.SortStableFunc(refs, func(a, b ref) int {
			return bytes.Compare(keyAt(arena, a.offset)[depth:], keyAt(arena, b.offset)[depth:])
		})
		return
	}
	for i := range refs {
		refs[i].prefix = prefix(keyAt(arena, refs[i].offset)[depth:])
	}
	sortRefs(arena, refs, spare, depth)
}

// sortByPrefix is a radix sort that starts at the highest bit in which the
// prefixes differ.
func sortByPrefix(refs, spare []ref) {
	if len(refs) < fewRefs {
		for i := 1; i < len(refs); i++ {
			r, j := refs[i], i
			for ; j > 0 && refs[j-1].prefix > r.prefix; j-- {
				refs[j] = refs[j-1]
			}
			refs[j] = r
		}
		return
	}
	var differ uint64
	for _, r := range refs {
		differ |= r.prefix ^ refs[0].prefix
	}
	if differ == 0 {
		return
	}
	shift := uint(max(bits.Len64(differ)-8, 0)) & 63
	var next [256]uint32
	for _, r := range refs {
		next[byte(r.prefix>>shift)]++
	}
	toStarts(next[:])
	for _, r := range refs {
		digit := byte(r.prefix >> shift)
		spare[next[digit]] = r
		next[digit]++
	}
	copy(refs, spare)
	var start uint32
	for _, end := range &next {
		if end-start > 1 {
			sortByPrefix(refs[start:end], spare[start:end])
		}
		start = end
	}
}

// toStarts turns the sizes of buckets into their positions.
func toStarts(counts []uint32) {
	var sum uint32
	for i, n := range counts {
		counts[i], sum = sum, sum+n
	}
}

package sorter

import "bytes"

// Ranges returns a partitioner that counts the boundaries, which are in order,
// at or below a key.
func Ranges(boundaries [][]byte) func(key []byte, partitions int) int {
	prefixes := make([]uint64, len(boundaries))
	for i, b := range boundaries {
		prefixes[i] = prefix(b)
	}
	return func(key []byte, _ int) int {
		p := prefix(key)
		low, high := 0, len(prefixes)
		for low < high {
			mid := (low + high) / 2
			if b := prefixes[mid]; b < p || b == p && bytes.Compare(boundaries[mid], key) <= 0 {
				low = mid + 1
			} else {
				high = mid
			}
		}
		return low
	}
}

package sorter

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// large returns a slice that will be read at random. Huge pages spare it most
// page faults and misses of the TLB, and many systems give them only on request.
func large[T byte | uint64 | ref](n int) []T {
	s := make([]T, n)
	if size := n * int(unsafe.Sizeof(s[0])); size >= 2<<20 {
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), size), unix.MADV_HUGEPAGE) // It is only advice.
	}
	return s
}

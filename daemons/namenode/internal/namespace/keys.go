package namespace

import (
	"crypto/sha256"
	"encoding/binary"
)

// The first byte of a key says what it holds. Numbers are big-endian, so that
// keys sort by them. docs/storage.md has the layout, and reserves 'h' and 's'
// for snapshots.
const (
	blockSpace     = 'b' // block id → Block
	cancelledSpace = 'c' // expiry, digest of a token's identifier → nothing
	entrySpace     = 'e' // parent id, name → Entry
	garbageSpace   = 'g' // place in the queue → Garbage
	inodeSpace     = 'i' // inode id → Inode
	ringsSpace     = 'k' // → KeyRings
	leaseSpace     = 'l' // inode id → nothing; the index of open files
	headerSpace    = 'm' // → Header
	dataNodeSpace  = 'n' // host id → DataNode
	retrySpace     = 'r' // generation, client id, call id, user → Result
	skippedSpace   = 'u' // → Skipped
	extentSpace    = 'x' // inode id, offset → Extent
)

func key(space byte, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 48), space), n)
}

// keyNumber returns the number that follows a key's first byte.
func keyNumber(k []byte) uint64 { return binary.BigEndian.Uint64(k[1:]) }

func entryKey(parent uint64, name string) []byte { return append(key(entrySpace, parent), name...) }

func entryName(k []byte) string { return string(k[9:]) }

func extentKey(file, offset uint64) []byte {
	return binary.BigEndian.AppendUint64(key(extentSpace, file), offset)
}

func retryKey(generation uint64, call []byte) []byte {
	return append(key(retrySpace, generation), call...)
}

func cancelledKey(identifier []byte, expires int64) []byte {
	digest := sha256.Sum256(identifier)
	return append(key(cancelledSpace, uint64(expires)), digest[:]...)
}

func dataNodeKey(id string) []byte { return append([]byte{dataNodeSpace}, id...) }

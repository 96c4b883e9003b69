// Package sorter sorts and merges records in bounded memory.
//
// A record is a key and a value, both bytes, stored as two varint lengths and
// then the two. A segment is records in key order followed by their CRC32C. A
// run is a file with one segment for each partition. Records have the same
// form in memory as in a segment, so spilling one is a single copy.
//
// Sorting and merging are stable: equal keys keep the order in which they were
// added. Nothing here is safe for concurrent use.
package sorter

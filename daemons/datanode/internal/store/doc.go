// Package store keeps a DataNode's replicas on its disks.
//
// A replica is a data file and a file of CRCs. The name of the second holds the
// generation stamp and says whether the replica is finalized, so one rename
// changes both. docs/protocols.md describes the layout.
//
// Invariants:
//
//   - A replica is finalized by syncing both files, renaming, and syncing the
//     folder, in that order. A finalized name therefore vouches for the content.
//   - An unfinished replica is as long as its CRCs vouch for. The CRC of a
//     partly filled chunk is overwritten as the chunk grows; if it covers synced
//     bytes, the new data is synced first, so a crash never costs synced bytes.
//   - A replica that is unfinished in memory has its last CRC there too, so a
//     reader's view is of one moment even while the files grow.
//
// Locking: whoever changes a replica's files holds its claim, a writer for the
// whole of its write. Taking a claim stops its holder and waits for it. Readers
// take no claim. They hold one of Store.names while they open the files, which
// keeps out a rename. Store.mu guards the maps, is never held during I/O, and
// comes last in the order: fence, claim, names, mu.
package store

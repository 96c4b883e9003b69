// Package blockmap knows where the replicas of blocks are, and decides where
// new ones go and which are copied or removed. It is soft state: committed
// blocks come from the namespace, replicas from the DataNodes' reports, in
// either order. It owns no clock, socket or goroutine, and does the same for the
// same events and random source.
//
// # Invariants
//
//   - A replica is good if it is finalized with the stamp and length of a sealed
//     block. A block with up to three good replicas and no others takes 24
//     bytes and no pointer.
//   - A replica is removed only on committed grounds: its block was issued and
//     is gone, or is sealed and has a good replica on a DataNode that is up and
//     has named this leader's term. A surplus one goes only if as many such
//     replicas stay as the file asks for.
//   - A replica that is ahead of the committed state, or whose id was never
//     issued, is left alone.
//   - A DataNode that has not reported, and is not known to be dead, is assumed
//     to hold every block. So no restart looks like a loss.
//   - Repair queues are hints. Sweeps of the whole table find what they miss.
//
// # Locking
//
// A Map is not safe for concurrent use.
package blockmap

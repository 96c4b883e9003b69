// Package namespace is the NameNode's replicated state machine: the tree of
// files, their blocks and leases, the retry cache, token keys and the roster of
// DataNodes, all kept in Pebble. It owns no clock, socket or goroutine.
//
// # Invariants
//
//   - Applying a command is a function of the store and the command. The cache
//     never changes a result.
//   - A command that is refused changes nothing.
//   - Every directory's counts equal the sum over its subtree.
//   - A block has a record exactly while a file, or a deleted file that has not
//     been reaped, holds it. Only a file's last block can be unsealed, and only
//     while the file is open.
//   - A command's work is bounded by the path's depth and one file's blocks.
//     Large subtrees are checked outside the log and freed by Reap.
//   - Records that the package returns are shared, and must not be changed.
//
// # Locking
//
// The caller keeps [Namespace.Load] and [Namespace.Apply] apart from all other
// use of the Namespace and its views. Views may be used side by side. A view
// from [Uncached] shares nothing and needs no lock.
package namespace

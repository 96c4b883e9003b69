// Package scheduler decides which application gets room on which node.
//
// It is told of nodes, asks and releases, and Schedule returns the grants that
// follow. It has no clock and does no I/O, and the same calls give the same
// grants. The next container goes to the queue that is furthest below its
// guarantee, and within it to the application with the smallest dominant share.
//
// Schedule never grants beyond a node's capacity. ApplicationMasters get at most
// half of a queue's limit and half of the cluster, so that their tasks can run.
// So that a small cluster is never stuck, each of these limits, and a queue's
// own, lets the first container through.
//
// The caller serializes all calls.
package scheduler

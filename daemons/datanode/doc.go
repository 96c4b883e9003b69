// Package datanode stores blocks, and serves them to Hadoop's clients.
//
// A DataNode decides nothing about which blocks should exist. It takes writes
// that carry a NameNode's block token, tells every NameNode what it has, and
// carries out the orders of the one with the highest Raft term that it has seen.
//
// Invariants:
//
//   - The last packet of a block, and any packet that asks for a sync, is
//     acknowledged only when it is durable here and on every node further down.
//   - Every packet is verified before it is stored. A replica is called corrupt
//     only after this node has read it and found it so, or failed to sync it.
//   - With encryption on, no block data and no token crosses a connection that
//     has neither TLS nor Hadoop's own encryption.
//
// Each connection has a goroutine, and a write has a second for its
// acknowledgements. Each NameNode has two, one for each direction. They share
// state through package store, which describes its locks.
package datanode

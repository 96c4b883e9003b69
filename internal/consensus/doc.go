// Package consensus replicates a state machine on Pebble with Raft. The
// manager, the NameNode and the ResourceManager each run one Group.
//
// # Durability
//
// The Raft log is the only write-ahead log. Pebble's own is off, and every
// batch carries the index of its last command, so after a crash the store is
// some prefix of the log and replay skips what it holds. A snapshot is a flush
// and a hard-linked checkpoint; its bytes are read only for a follower that
// lags behind the log.
//
// # Membership
//
// A replica's id is random and lives with its data, and a Raft connection names
// the id that it is meant for. A replica that lost its folder therefore cannot
// vote in the name of the one that promised something. It waits, empty, until
// the leader adds it as a non-voter, and is promoted when it has caught up. An
// empty replica founds a group only on an order that names its id.
//
// # Formats
//
// Every command carries the group's format, and the store records it. A replica
// halts on a format newer than its binary, and refuses to open such a store.
// The format rises only by a logged Finalize.
//
// # Locking
//
// Machine.Apply and Machine.Load run under the store's write lock and View
// under its read lock, so a machine needs no lock of its own for what it keeps
// in memory.
package consensus

// Package resourcemanager is YARN's ResourceManager, replicated with Raft.
//
// The log holds applications, their current attempts, the token keys and an
// epoch. Everything about nodes and containers lives in the leader's memory,
// and a new leader rebuilds it from what the NodeManagers report, so a failover
// kills no container. ApplicationMasters register again and repeat their asks.
//
// A cluster is one leader's state. It takes events and the time, and does no
// I/O. It changes an application's record freely, and one goroutine writes
// changed records to the log in batches. What cannot be taken back follows only
// from the saved record: the answers to submit, kill, register and finish, the
// state in reports, the start of an ApplicationMaster, and the orders to stop an
// old attempt's containers and to delete an application's files.
//
// Locking: leader.mu guards the whole cluster, and is never held across I/O.
// Calls wait on signals, without the lock.
package resourcemanager

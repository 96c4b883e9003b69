// Package namenode is the storage service's master. It serves Hadoop's
// ClientProtocol to clients and storagepb to DataNodes, as a shell around three
// cores that do no I/O of their own: namespace (the replicated state), blockmap
// (where replicas are, and should be) and lease. docs/storage.md is the overview.
//
// # Invariants
//
//   - Every change is one Raft command. Time, placement, rights and secrets are
//     settled before it is proposed.
//   - An answer, even a refusal, comes from the log or from a view that follows
//     a verified round of leadership.
//   - Every replica keeps the soft state, so a new leader needs no reports.
//   - A call that cannot be answered yet is held, for less than a stock
//     client's time-out, rather than refused.
//
// # Locking
//
// The Raft group's lock guards the namespace, and softState.mu all else. It is
// taken second, and is never held across network I/O or a proposal.
package namenode

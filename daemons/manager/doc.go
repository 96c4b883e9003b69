// Package manager holds a cluster's desired state in Raft, gives agents their
// orders, and answers the CLI and the console.
//
// What should run is replicated (internal/desired). What does run is soft
// state: a leader learns it from heartbeats, and forgets it with its term. An
// operation is a logged list of steps, so a new leader carries on with it and
// no client has to stay connected.
//
// The replicated state is immutable and is replaced whole by each command. The
// fleet has the package's only mutex.
package manager

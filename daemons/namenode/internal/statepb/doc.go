// Package statepb is format 1 of what a NameNode keeps on disk: the records in
// its store and the commands in its Raft log. A field is never renumbered or
// given a new meaning, and a command never changes what it does.
//
// The package has no state and takes no locks.
package statepb

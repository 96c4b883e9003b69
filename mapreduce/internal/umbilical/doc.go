// Package umbilical is the connection between a job's ApplicationMaster and one
// of its workers.
//
// Both ends are the same executable, so messages are gobs. The worker sends a
// Hello, and then answers each Assignment with Reports, of which the last has a
// Result. Either end takes a closed connection for the other's end.
//
// The connection is always mutual TLS, with a key that the ApplicationMaster
// makes at its start and gives only to its own containers.
package umbilical

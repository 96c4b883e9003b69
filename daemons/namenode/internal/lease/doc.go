// Package lease times the leases on open files, and decides how a block whose
// writer went away is to end. It owns no clock, socket or goroutine.
//
// Who holds a lease is replicated state, which a [Table] mirrors. When it was
// last renewed is known to the leader alone, so a new leader starts every timer
// afresh. A lease ends only by a logged command.
//
// A Table is not safe for concurrent use.
package lease

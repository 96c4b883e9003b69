// Package worker runs task after task in one container, for as long as its
// ApplicationMaster keeps the connection open.
//
// A map sorts its records into one file on the node, which the NodeManager
// serves. A reduce merges its parts of those files straight from the network,
// and touches its own disk only if there are too many or too wide to read at
// once. Output goes to a file of the attempt's own, which only the
// ApplicationMaster can commit.
//
// A task runs in one goroutine. Only its progress is shared, as atomics, by
// which the heartbeat also finds that it hangs.
package worker

// Package agent runs on every host. It keeps one process for each role that
// its orders name, reports to the leading manager every second, serves the
// host's logs, and starts containers for the NodeManager.
//
// Nothing depends on the agent staying up. Its last orders are on disk, so it
// starts the host's roles with no manager in reach. Daemons run in sessions of
// their own, so they outlive it and are adopted when it returns.
//
// Each role has one goroutine that owns its process. Orders reach it, and its
// status leaves it, through latest.Value; there is no other shared state.
package agent

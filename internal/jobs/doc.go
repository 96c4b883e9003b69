// Package jobs holds the MapReduce jobs that are built into Howdah. They use
// only the public API, so they are no faster than a user's own can be.
package jobs
